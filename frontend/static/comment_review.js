// Keyboard review of comments. The focus moves at once, and decisions are sent in order in the background.
// Without JavaScript, each button submits its form.

import { fetchPage } from "./live.js";

const API = "/api/v1/comments";
const REDACTION_MARK = "[…]";
const PREFETCH_ROW_COUNT = 20;
const MAX_ROW_COUNT = 200;
const COUNT_DEBOUNCE_MILLISECONDS = 400;

const review = document.getElementById("review");
const list = document.getElementById("review-list");
const errorNotice = document.getElementById("review-error");
const undoStack = [];
let requestQueue = Promise.resolve();
let pendingCount = 0;
let isLoadingRows = false;
let countTimer;

const KEY_HANDLERS = {
  j: (row) => focusRow(row?.nextElementSibling),
  k: (row) => focusRow(row?.previousElementSibling),
  a: (row) => row && submitDecision(row, "approve"),
  h: (row) => row && submitDecision(row, "hide"),
  e: (row) => row && openEditor(row),
  r: (row) => row && redactRow(row),
  u: undoLastDecision,
  "/": () => review.querySelector("[name=search]").select(),
};
const KEY_ALIASES = { arrowdown: "j", arrowup: "k" };

function handleKey(event) {
  const row = event.target.closest("#review-list > li");
  if (event.target.matches("textarea")) return handleEditorKey(event, row);
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = KEY_ALIASES[event.key.toLowerCase()] ?? event.key.toLowerCase();
  if (!(key in KEY_HANDLERS)) return;
  event.preventDefault();
  const isMove = key === "j" || key === "k";
  if (isMove && !row) focusRow(list.querySelector("[data-state=unreviewed]") ?? list.lastElementChild);
  else if (isMove || !event.repeat) KEY_HANDLERS[key](row); // a held key must not approve unread comments
}

function handleEditorKey(event, row) {
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.key === "Escape") closeEditor(row);
  else if (hasModifier && event.key === "Enter") submitDecision(row, "save");
  else if (hasModifier && event.key === ".") redactEditorSelection(row);
  else return;
  event.preventDefault();
}

function focusRow(row) {
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
  const rows = [...list.children];
  if (row && rows.length - rows.indexOf(row) <= PREFETCH_ROW_COUNT) loadMoreRows();
}

function openEditor(row) {
  row.querySelector("details").open = true;
  row.querySelector("textarea").focus();
}

function closeEditor(row) {
  const editor = row.querySelector("textarea");
  editor.value = editor.defaultValue;
  row.querySelector("details").open = false;
  focusRow(row);
}

function redactEditorSelection(row) {
  const editor = row.querySelector("textarea");
  const { selectionStart: start, selectionEnd: end } = editor;
  if (start < end) editor.setRangeText(REDACTION_MARK, start, end, "end");
  editor.focus();
}

function redactRow(row) {
  const selection = getSelection();
  const isInText = row.querySelector(".comment-text").contains(selection.anchorNode);
  const passage = isInText ? selection.toString().trim() : "";
  if (passage) sendDecision(row, { redact: [passage] });
  else if (row.querySelector("mark")) sendDecision(row, { redact_flagged: true });
  else openEditor(row);
}

function submitDecision(row, name) {
  const { value, defaultValue } = row.querySelector("textarea");
  // Approving must not discard an unsaved redaction. A blank text has an error message of its own.
  const edit = value === defaultValue ? {} : { edited_text: value || " " };
  const approval = { state: "approved", ...edit };
  const decisions = {
    approve: approval,
    save: approval,
    hide: { state: "hidden" },
    restore: { edited_text: null },
  };
  sendDecision(row, decisions[name]);
  const nextRow = name === "restore" ? row : row.nextElementSibling;
  // After the last row the focus leaves the list, so that one more keystroke does not overwrite this decision.
  if (nextRow) focusRow(nextRow);
  else review.focus({ preventScroll: true });
}

function sendDecision(row, decision) {
  errorNotice.hidden = true;
  enqueueRequest(row, async () => {
    const changeField = row.querySelector("[name=expected_change_id]");
    const body = { ...decision, expected_change_id: changeField.value || null };
    const { change_id: changeId } = await requestJson(`${API}/${row.dataset.id}/review`, body);
    undoStack.push({ row, changeId });
    changeField.value = changeId;
    const isTextUnchanged = decision.state && Object.keys(decision).length === 1;
    if (isTextUnchanged) row.dataset.state = decision.state;
    else await reloadRow(row);
  });
}

function undoLastDecision() {
  errorNotice.hidden = true;
  enqueueRequest(null, async () => {
    if (!undoStack.length) return setTimeout(() => document.getElementById("undo-change")?.click());
    const { row, changeId } = undoStack.pop();
    await requestJson(`${API}/changes/${changeId}/undo`, {});
    if (!row.isConnected) list.prepend(row);
    await reloadRow(row);
    focusRow(row);
  });
}

function enqueueRequest(row, sendRequest) {
  pendingCount += 1;
  list.ariaBusy = "true";
  requestQueue = requestQueue
    .then(sendRequest)
    .catch((error) => showError(row, error))
    .finally(() => {
      pendingCount -= 1;
      list.ariaBusy = pendingCount ? "true" : null;
      clearTimeout(countTimer);
      countTimer = setTimeout(updateCounts, COUNT_DEBOUNCE_MILLISECONDS);
    });
}

// The focus moves to the message, so that the next keystroke, meant for another row, decides nothing.
async function showError(row, error) {
  errorNotice.textContent = error.status ? error.message : document.body.dataset.noAnswer;
  errorNotice.hidden = false;
  errorNotice.focus();
  if (row && error.status === 409) await reloadRow(row);
  if (row) {
    errorNotice.append(" ", Object.assign(document.createElement("a"), { href: `#${row.id}` }));
    errorNotice.lastChild.textContent = `“${row.querySelector(".comment-text").textContent.slice(0, 60)}”`;
  }
}

async function requestJson(url, body) {
  const post = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(url, body && post);
  const payload = await response.json();
  if (!response.ok) throw Object.assign(new Error(payload.error.message), { status: response.status });
  return payload;
}

async function reloadRow(row) {
  const replacement = (await fetchPage(`/comments/${row.dataset.id}/review`))?.getElementById(row.id);
  if (!replacement) return;
  const hadFocus = row.contains(document.activeElement);
  row.dataset.state = replacement.dataset.state;
  row.replaceChildren(...replacement.childNodes);
  if (hadFocus) row.focus();
}

async function loadMoreRows() {
  const link = document.getElementById("more-comments");
  if (!link || isLoadingRows) return;
  isLoadingRows = true;
  const page = await fetchPage(link.href);
  isLoadingRows = false;
  if (!page?.getElementById(list.id)) return;
  list.append(...page.getElementById(list.id).children);
  const nextLink = page.getElementById(link.id);
  if (nextLink) link.setAttribute("href", nextLink.getAttribute("href"));
  else link.remove();
  while (list.children.length > MAX_ROW_COUNT && !list.firstElementChild.contains(document.activeElement))
    list.firstElementChild.remove();
}

async function updateCounts() {
  const counts = await requestJson(`${API}/counts?${review.dataset.scope}`).catch(() => null);
  for (const element of counts ? review.querySelectorAll("[data-count]") : [])
    element.textContent = counts[element.dataset.count].toLocaleString(document.documentElement.lang);
}

review.classList.add("has-script");
review.addEventListener("keydown", handleKey);
document.getElementById("undo-last").addEventListener("click", undoLastDecision);
list.addEventListener("click", ({ target }) => {
  if (target.matches("[data-redact]")) redactEditorSelection(target.closest("li"));
});
// In the capture phase, so that forms.js does not mark the button as busy.
list.addEventListener(
  "submit",
  (event) => {
    event.preventDefault();
    event.stopPropagation();
    submitDecision(event.target.closest("li"), event.submitter.value);
  },
  true,
);
// A bulk approval must follow the pending decisions, or it would approve a comment that is about to be hidden.
document.getElementById("approve-all")?.addEventListener("click", (event) => {
  if (!pendingCount) return;
  event.preventDefault();
  requestQueue.then(() => errorNotice.hidden && event.target.click());
});
window.addEventListener("beforeunload", (event) => pendingCount && event.preventDefault());
(list.firstElementChild ?? review).focus({ preventScroll: true });
