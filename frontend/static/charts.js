// Renders the Plotly figures that are serialized in data-figure attributes.

let plotlyLoaded;

export async function drawCharts(root = document) {
  const charts = root.querySelectorAll("[data-figure]");
  if (charts.length === 0) return;
  plotlyLoaded ??= loadPlotly();
  await plotlyLoaded;
  for (const chart of charts) {
    if (!chart.isConnected) return; // a newer response has replaced it
    const { data, layout } = JSON.parse(chart.dataset.figure);
    await window.Plotly.newPlot(chart, data, layout, { responsive: true, displayModeBar: false });
  }
}

// Purge the charts, whose resize listeners on window would prevent garbage collection.
export function removeCharts(root) {
  for (const chart of root.querySelectorAll("[data-figure]")) window.Plotly?.purge(chart);
}

// Plotly is several megabytes, so only pages with a chart load it.
function loadPlotly() {
  return new Promise((onload, onerror) => {
    const src = "/static/plotly/plotly.min.js";
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror }));
  });
}
