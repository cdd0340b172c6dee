// Keeps every [data-live] element fresh, ticks the countdowns, and says when the data is old.
(() => {
  const poller = document.getElementById("fresh");
  const stale = document.getElementById("stale");
  const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
  const OLD_AFTER_SECONDS = 8;

  // Only the server's clock is read. The browser's may be wrong, so it just measures intervals.
  let serverTime, receivedAt, trouble, askAgain;
  const age = () => (performance.now() - receivedAt) / 1000;

  function noteFresh() {
    serverTime = Date.parse(document.getElementById("banners").dataset.now);
    receivedAt = performance.now();
    trouble = null;
  }

  function rough(seconds) {
    const parts = [];
    for (const [unit, size] of UNITS.filter(([, size]) => size <= seconds).slice(0, 2)) {
      if (seconds >= size) parts.push(Math.floor(seconds / size) + unit);
      seconds %= size;
    }
    return parts.join(" ") || "0s";
  }

  function say(element, text) {
    if (element.textContent !== text) element.textContent = text;
  }

  function tick() {
    for (const time of document.querySelectorAll("[data-countdown]")) {
      say(time, rough(Math.ceil((Date.parse(time.dateTime) - serverTime) / 1000 - age())));
    }
    const problem = trouble || (age() > OLD_AFTER_SECONDS && "Deck has not answered yet");
    say(poller, problem ? `Last updated ${rough(age())} ago` : "Live, updated every 2 seconds");
    document.body.classList.toggle("stale", Boolean(problem));
    stale.hidden = !problem;
    if (problem) {
      const since = new Date(serverTime).toLocaleTimeString([], { timeZoneName: "short" });
      say(stale.querySelector("div"), `${problem}. This page shows how things stood at ${since}.`);
      say(stale.querySelector("button"), problem.includes("signed out") ? "Sign in" : "Reload");
    }
  }

  // Changing only what differs keeps focus, selection, ticks, scrolling and open <details>.
  function patch(old, fresh) {
    if (old.isEqualNode(fresh)) return;
    if (old.nodeType !== Node.ELEMENT_NODE) {
      old.nodeValue = fresh.nodeValue;
      return;
    }
    const exact = old.matches("time.exact");
    for (const name of old.getAttributeNames()) {
      if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of fresh.attributes) {
      if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    if (exact) old.classList.add("exact");
    patchChildren(old, fresh);
  }

  function patchChildren(old, fresh) {
    // Nodes pair up by id, or else by their place among siblings of the same kind.
    const keyed = (parent) => {
      const seen = {};
      const nth = (kind) => `${kind} ${(seen[kind] = (seen[kind] ?? 0) + 1)}`;
      const key = (node) => node.getAttribute?.("id") || nth(node.nodeName);
      // What the page's own script added stays until the time that it names.
      const nodes = [...parent.childNodes].filter((node) => !(node.dataset?.keepUntil > performance.now()));
      return new Map(nodes.map((node) => [key(node), node]));
    };
    const had = keyed(old);
    const wanted = keyed(fresh);
    for (const [key, node] of had) if (!wanted.has(key)) node.remove();
    let place = old.firstChild;
    for (const [key, node] of wanted) {
      const kept = had.get(key);
      if (kept) patch(kept, node);
      // Moving an element would take its focus, so the text around it gives way instead.
      while (kept?.nodeType === Node.ELEMENT_NODE && place !== kept && place?.nodeType === Node.TEXT_NODE) {
        place = place.nextSibling;
      }
      if (kept === place) place = place.nextSibling;
      else old.insertBefore(kept ?? node, place);
    }
  }

  // A banner that comes or goes must not slide another row under a pointer that is taking aim.
  // The page scrolls to make up for it, and is padded where it has no room to.
  const AIMING_MILLISECONDS = 4000;
  const { style } = document.getElementById("main");
  let aim;
  document.addEventListener("pointermove", ({ target, timeStamp }) => {
    const row = target.closest?.("#main :is(tr, .pause, .banner)");
    aim = row && { row, until: timeStamp + AIMING_MILLISECONDS };
  });

  function steadily(change) {
    const row = aim?.until > performance.now() ? aim.row : null;
    const top = row?.getBoundingClientRect().top;
    change();
    if (!row?.isConnected) {
      style.marginTop = style.marginBottom = "";
      return;
    }
    const drift = () => row.getBoundingClientRect().top - top;
    if (Math.abs(drift()) < 1) return;
    style.marginTop = "";
    if (drift() > 0) style.marginBottom = "100vh";
    scrollBy(0, drift());
    if (drift() <= -1) style.marginTop = `${-drift()}px`;
  }

  poller.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
    const fresh = new DOMParser().parseFromString(xhr.responseText, "text/html");
    if (xhr.status === 200 && fresh.getElementById("banners")) {
      document.dispatchEvent(new Event("deck:changing"));
      steadily(() => {
        for (const old of document.querySelectorAll("[data-live]")) {
          const replacement = fresh.getElementById(old.id);
          if (replacement) patch(old, replacement);
        }
        document.dispatchEvent(new CustomEvent("deck:patched", { detail: { outdated: askAgain } }));
      });
      if (!fresh.title.startsWith("·")) document.title = fresh.title;
      noteFresh();
      // Signing in again, in another tab, makes a new token.
      const { csrf } = document.getElementById("banners").dataset;
      for (const input of document.getElementsByName("csrfmiddlewaretoken")) input.value = csrf;
      document.dispatchEvent(new Event("deck:refreshed"));
    } else {
      const failure = xhr.status ? `Could not load (HTTP ${xhr.status})` : "Connection lost";
      trouble = xhr.getResponseHeader("Deck-Problem") || failure;
    }
    tick();
    if (askAgain) setTimeout(refresh);
  });
  poller.addEventListener("htmx:beforeSwap", ({ detail }) => (detail.shouldSwap = false));
  poller.addEventListener("htmx:beforeSend", () => (askAgain = false));

  // A refresh in flight may predate the change, and htmx drops this one, so it is asked for again.
  function refresh() {
    askAgain = true;
    htmx.trigger(poller, "deck:refresh");
  }

  // Filters apply as they are typed, and live in the URL.
  let typing;
  document.addEventListener("input", ({ target: { form } }) => {
    if (!form?.matches("[data-instant]")) return;
    clearTimeout(typing);
    typing = setTimeout(() => {
      const filled = [...new FormData(form)].filter(([, value]) => value);
      history.replaceState(null, "", `?${new URLSearchParams(filled)}`);
      refresh();
    }, 150);
  });
  poller.addEventListener("htmx:configRequest", ({ detail }) => {
    if (document.querySelector("[data-instant]")) detail.path = location.pathname + location.search;
  });

  document.addEventListener("deck:done", refresh);
  document.addEventListener("deck:refused", refresh);
  document.addEventListener("deck:outdated", refresh);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  document.addEventListener("click", ({ target }) => {
    if (target.matches("time[title]")) target.classList.toggle("exact");
    if (target.matches("[data-reload]")) location.reload();
  });

  stale.innerHTML = '<div></div><button class="button small" data-reload></button>';
  noteFresh();
  tick();
  setInterval(tick, 250);
})();
