// Submits the token in the URL fragment to the server, adapts the account form, and copies secrets.

const form = document.querySelector("form#link");
if (form) {
  submitLinkToken();
  window.addEventListener("hashchange", submitLinkToken);
}

// A hidden required field would block the submission, so the fields of other roles are disabled.
for (const profile of document.querySelectorAll("form.profile")) {
  const updateFields = () => {
    profile.querySelector("#person").disabled = !["teacher", "dean"].includes(profile.elements.role.value);
  };
  profile.addEventListener("change", updateFields);
  updateFields();
}

// The Clipboard API requires a secure context. Without it, the field can be selected manually.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.value);
    button.textContent = button.dataset.copy;
  });
}

function submitLinkToken() {
  if (!location.hash.startsWith("#rl_")) return;
  form.elements.link.value = location.hash;
  history.replaceState(null, "", location.pathname);
  form.submit();
}
