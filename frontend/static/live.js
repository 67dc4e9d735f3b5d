// Polls the current URL and updates the elements that have a data-live attribute.

import { localizeTimes } from "./times.js";

const REFRESH_MILLISECONDS = 1000;
// A download starts like a navigation but leaves the page open, so a navigation counts as pending only for so long.
const NAVIGATION_TIMEOUT_MILLISECONDS = 10_000;

let navigationStartTime = Number.NEGATIVE_INFINITY;
addEventListener("beforeunload", () => {
  navigationStartTime = performance.now();
});

export function scheduleRefresh() {
  if (document.querySelector("[data-live] > *")) setTimeout(refreshLiveElements, REFRESH_MILLISECONDS);
}

async function refreshLiveElements() {
  const elements = [...document.querySelectorAll("[data-live]")];
  const page = await fetchPage(location.href);
  document.querySelector("#offline").hidden = page !== null;
  if (page && getLiveIds(page) !== getLiveIds(document)) {
    // A job has started or ended, or the resource was deleted.
    if (isFormInUse() || isNavigationPending()) scheduleRefresh();
    else location.reload();
    return;
  }
  for (const element of page ? elements : []) {
    const replacement = page.getElementById(element.id);
    // Skip equal nodes, since screen readers announce every replacement in a live region.
    if (!element.isEqualNode(replacement)) element.replaceChildren(...replacement.childNodes);
  }
  scheduleRefresh();
}

// A reload would abort a submission, or discard the chosen files.
function isFormInUse() {
  const hasFiles = [...document.querySelectorAll("input[type=file]")].some((input) => input.files.length);
  return hasFiles || document.querySelector("button[aria-busy]") !== null;
}

// A reload would abort the request for a link that the user has clicked.
function isNavigationPending() {
  return performance.now() - navigationStartTime < NAVIGATION_TIMEOUT_MILLISECONDS;
}

function getLiveIds(page) {
  return [...page.querySelectorAll("[data-live]")].map((element) => element.id).join();
}

export async function fetchPage(url) {
  try {
    const response = await fetch(url, { redirect: "manual" });
    return response.status >= 500
      ? null
      : localizeTimes(new DOMParser().parseFromString(await response.text(), "text/html"));
  } catch {
    return null;
  }
}
