// Partial page updates: replaces an element with its counterpart from another query string.
// Without JavaScript, forms and links load the whole page.

import { drawCharts, removeCharts } from "./charts.js";
import { fetchPage } from "./live.js";

const DEBOUNCE_MILLISECONDS = 200;
const latestRequest = new Map();

export function enableUpdates() {
  for (const form of document.querySelectorAll("form[data-updates]")) watchForm(form);
  for (const link of document.querySelectorAll("a[data-loads]")) updateElement(link.dataset.loads, link.href);
}

function watchForm(form) {
  let timer;
  const requestUpdate = async () => {
    const url = `?${new URLSearchParams(new FormData(form))}`;
    const id = form.dataset.updates;
    if (!form.checkValidity()) {
      latestRequest.delete(id);
      const field = form.querySelector("input:invalid");
      showError(
        id,
        `${field.ariaLabel ?? field.labels[0].firstChild.textContent.trim()}: ${field.validationMessage}`,
      );
    } else if (await updateElement(id, url)) history.replaceState(null, "", url);
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(requestUpdate, DEBOUNCE_MILLISECONDS);
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    requestUpdate();
  });
}

async function updateElement(id, url) {
  const element = document.getElementById(id);
  const request = Symbol();
  latestRequest.set(id, request);
  element.ariaBusy = "true";
  const page = await fetchPage(url);
  if (latestRequest.get(id) !== request) return false; // a newer request has superseded this one
  const replacement = page?.getElementById(id);
  if (!replacement) {
    showError(id, page?.getElementById("refusal")?.textContent ?? document.body.dataset.noAnswer);
    return false;
  }
  const openStates = [...element.querySelectorAll("details")].map((details) => details.open);
  for (const [index, details] of replacement.querySelectorAll("details").entries())
    details.open = openStates[index];
  removeCharts(element);
  element.replaceChildren(...replacement.childNodes);
  element.ariaBusy = null;
  await drawCharts(element);
  return true;
}

// The error replaces the stale result, which could be mistaken for that of the new input.
function showError(id, textContent) {
  const element = document.getElementById(id);
  removeCharts(element);
  element.replaceChildren(
    Object.assign(document.createElement("p"), { className: "notice warn", role: "alert", textContent }),
  );
  element.ariaBusy = null;
}
