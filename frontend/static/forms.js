// Progressive enhancement of forms. Every form also works without JavaScript.

// The forms that reload the page with another separator, encoding, sheet or model.
const SETTINGS_FORMS = "form.model-choice, form.filters:not([method=post], [role=search], [data-updates])";

export function enhanceForms() {
  // In the capture phase, so that it precedes the forms' own listeners.
  document.querySelector("main").addEventListener("submit", requireAppliedChanges, true);
  // A browser cannot show the message of an invalid field inside a closed <details>. The event does not bubble.
  document.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );
  for (const form of document.querySelectorAll("form[method=post]"))
    form.addEventListener("submit", submitOnce);
  for (const input of document.querySelectorAll("[data-max-bytes]"))
    input.addEventListener("change", validateFileSize);
  for (const button of document.querySelectorAll("[data-back]"))
    button.addEventListener("click", () => history.back());
  for (const group of document.querySelectorAll("[data-at-least-one]"))
    group.addEventListener("change", () => requireOneChecked(group));
  for (const textarea of document.querySelectorAll(".problem textarea"))
    textarea.addEventListener("input", () => textarea.previousElementSibling.click()); // selects its radio button
  // The back/forward cache restores the busy state of buttons.
  window.addEventListener("pageshow", () => {
    for (const button of document.querySelectorAll("[aria-busy]")) button.removeAttribute("aria-busy");
  });
}

// Block a submission while a settings form has unsubmitted changes, which the request would not include.
function requireAppliedChanges(event) {
  const forms = [...document.querySelectorAll(SETTINGS_FORMS)];
  if (forms.includes(event.target)) return;
  const field = forms.flatMap((form) => [...form.elements]).find(isChanged);
  if (!field) return;
  event.preventDefault();
  event.stopPropagation();
  field.setCustomValidity(document.body.dataset.notApplied);
  field.reportValidity();
  for (const type of ["input", "blur"])
    field.addEventListener(type, () => field.setCustomValidity(""), { once: true });
}

function isChanged(field) {
  if (field.matches("select"))
    return (
      field.selectedIndex !==
      Math.max(
        0,
        [...field.options].findIndex((option) => option.defaultSelected),
      )
    );
  return (
    field.matches("input") && (field.value !== field.defaultValue || field.checked !== field.defaultChecked)
  );
}

function submitOnce(event) {
  // A preview is idempotent, and a download does not navigate away.
  if (event.submitter?.matches("[formmethod=get], [data-download]")) return;
  const form = event.target;
  const isBlocked =
    form.querySelector("[aria-busy]") || (form.dataset.confirm && !window.confirm(form.dataset.confirm));
  if (isBlocked) event.preventDefault();
  else event.submitter?.setAttribute("aria-busy", "true");
}

function requireOneChecked(group) {
  group
    .querySelector("input")
    .setCustomValidity(group.querySelector(":checked") ? "" : document.body.dataset.tickOne);
}

// The server also rejects an oversized file, but browsers report that as a connection error.
function validateFileSize({ target: input }) {
  const limit = Number(input.dataset.maxBytes);
  const isTooLarge = [...input.files].reduce((total, file) => total + file.size, 0) > limit;
  input.setCustomValidity(isTooLarge ? document.body.dataset.tooLarge : "");
  if (isTooLarge) input.reportValidity();
}
