// A second click would make the browser drop the answer to the first. Later, one may try again.
(() => {
  const WAIT_MILLISECONDS = 10000;
  let sentAt = -Infinity;
  document.addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    if (event.timeStamp - sentAt < WAIT_MILLISECONDS) event.preventDefault();
    else sentAt = event.timeStamp;
  });
  addEventListener("pageshow", () => (sentAt = -Infinity));
})();
