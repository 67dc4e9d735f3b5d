import { drawCharts } from "./charts.js";
import { enhanceForms } from "./forms.js";
import { scheduleRefresh } from "./live.js";
import { localizeTimes } from "./times.js";
import { enableUpdates } from "./updates.js";

localizeTimes(document);
enhanceForms();
scheduleRefresh();
enableUpdates();
await drawCharts();
