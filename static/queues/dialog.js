// Opens [data-dialog] links and forms in the dialog. Without this script they are whole pages.
(() => {
  const dialog = document.getElementById("dialog");
  const outcome = document.getElementById("outcome");
  const OUTCOME_MILLISECONDS = 10000;
  let busy, clearing, forRow;

  function send(method, url, origin, values) {
    if (busy) return;
    busy = origin;
    origin.setAttribute("aria-busy", "true");
    // A failure is reported by the htmx:afterRequest listener.
    htmx.ajax(method, url, { source: dialog, target: dialog, values }).catch(() => {});
  }

  function notice(text, kind, tag = "p") {
    return Object.assign(document.createElement(tag), { className: kind, textContent: text });
  }

  function announce(element) {
    outcome.replaceChildren(...(element ? [element] : []));
    clearTimeout(clearing);
    if (element) clearing = setTimeout(announce, OUTCOME_MILLISECONDS);
  }

  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-dialog]");
    if (dialog.contains(event.target) && event.target.closest("[data-close]")) {
      event.preventDefault();
      dialog.close();
    } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      send("GET", link.href, link);
    }
  });

  document.addEventListener("submit", (event) => {
    const { target: form, submitter } = event;
    if (!form.matches("[data-dialog]") && !submitter?.matches("[data-dialog]")) return;
    event.preventDefault();
    const url = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
    send(form.getAttribute("method") ?? "GET", url, form, new FormData(form, submitter));
  });

  // Refusals are dialogs too. A proxy's or the project's own error page is not.
  const isDialog = (xhr) => xhr.responseText.trimStart().startsWith('<div class="dialog-body">');
  const hasForm = () => dialog.open && dialog.querySelector("form");
  // A refusal does not take the place of a form, and of what was typed in it.
  const replaces = (xhr) => isDialog(xhr) && !(hasForm() && xhr.getResponseHeader("Deck-Problem"));

  function trouble(xhr, verb) {
    if (isDialog(xhr)) {
      const said = new DOMParser().parseFromString(xhr.responseText, "text/html").querySelectorAll("h2, p");
      return [...said].map((part) => part.textContent).join(". ");
    }
    if (xhr.status === 403) return "Nothing was changed: the request was refused. If you have just signed in again, try once more. Otherwise reload the page.";
    const cause = xhr.status ? `Deck answered with an error (HTTP ${xhr.status}).` : "Deck did not answer.";
    return verb === "get" ? `${cause} Try again.` : `${cause} The change may have been made. Try again: it is never made twice.`;
  }
  dialog.addEventListener("htmx:beforeSwap", ({ target, detail }) => {
    if (target !== dialog) return;
    detail.shouldSwap = replaces(detail.xhr);
    detail.isError = false;
  });

  dialog.addEventListener("htmx:afterSwap", ({ target }) => {
    if (target !== dialog) return;
    if (!dialog.open) dialog.showModal();
    document.dispatchEvent(new Event("deck:opened"));
    const choices = ['[aria-invalid="true"]', "[autofocus]", ":checked[type=radio]", "input:not([type=hidden]), textarea", "[data-close]"];
    choices.map((choice) => dialog.querySelector(choice)).find(Boolean)?.focus();
    // On a phone, focusing would scroll past what is being confirmed, and past any warning.
    if (!dialog.querySelector(choices[0])) dialog.scrollTop = 0;
  });

  dialog.addEventListener("htmx:afterRequest", ({ target, detail: { xhr, requestConfig } }) => {
    if (target !== dialog) return;
    busy?.removeAttribute("aria-busy");
    busy = null;
    if (replaces(xhr) || xhr.status === 204 || xhr.getResponseHeader("HX-Redirect")) return;
    document.dispatchEvent(new Event("deck:refused"));
    const failure = notice(trouble(xhr, requestConfig.verb), "notice error");
    if (!dialog.open) return announce(failure);
    failure.id = "unanswered";
    failure.setAttribute("role", "alert");
    document.getElementById(failure.id)?.remove();
    dialog.querySelector(".dialog-actions").before(failure);
  });

  document.addEventListener("deck:done", ({ detail: { message, changed, row } }) => {
    dialog.close();
    announce(notice(message, changed ? "notice" : "notice warning"));
    for (const old of document.querySelectorAll(".outcome")) old.remove();
    forRow = { message, row };
  });

  // Only once the row shows the change, or "Resumed" would stand beside "Paused".
  document.addEventListener("deck:patched", ({ detail: { outdated } }) => {
    if (!forRow || outdated) return;
    const { message, row } = forRow;
    forRow = null;
    const link = [...document.querySelectorAll("tbody th a")].find((a) => a.getAttribute("href") === row);
    const inRow = notice(message, "outcome", "div");
    inRow.dataset.keepUntil = performance.now() + OUTCOME_MILLISECONDS;
    link?.closest("tr").querySelector(".state")?.append(inRow);
  });

  // Typing a duration chooses it, in place of a preset.
  document.addEventListener("input", ({ target }) => {
    const other = target.closest("[data-choices]")?.querySelector('[type="radio"][value="other"]');
    const typed = target.closest("[data-choices]")?.querySelector('[type="text"]');
    if (other && target === typed) other.checked = true;
    else if (other && target !== other) typed.value = "";
  });
})();
