// The console works without this script. With it, pages keep themselves current,
// a refused form keeps what was typed, and a file can be dropped on the page.
"use strict";

const main = () => document.getElementById("main");
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

// patch makes a node like a fresh one, and leaves alone what a person has done to
// it: typing, opening, focus and scrolling. An id ties a node to its fresh self.
function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const key = (node) => `${node.nodeName} ${node.getAttribute?.("id")}`;
  const spare = Map.groupBy([...old.childNodes].filter((node) => !node.classList?.contains("refusal")), key);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) patch(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

let timer;
let shown = 0; // counts the requests for a page, so that a slow one cannot undo a later

function show(page) {
  patch(main(), page.getElementById("main"));
  const sections = page.getElementById("sections");
  if (sections) patch(document.getElementById("sections"), sections);
  document.title = page.title;
  schedule();
}

function schedule() {
  clearTimeout(timer);
  const delay = main().querySelector("[data-refresh]")?.dataset.refresh;
  if (delay) timer = setTimeout(refresh, Number(delay));
}

async function refresh() {
  const awaited = document.getElementById("pending");
  if (!awaited && (document.hidden || !getSelection().isCollapsed)) return schedule();
  const offline = document.getElementById("offline");
  const turn = ++shown;
  try {
    const response = await fetch(location.href);
    const page = await parse(response);
    if (turn !== shown) return;
    if (!response.ok && !awaited) throw new Error(page.getElementById("problem")?.textContent ?? response.statusText);
    offline.hidden = true;
    if (awaited || !page.getElementById("pending")) show(page);
    else schedule(); // what is shown is better than a progress bar
  } catch (error) {
    offline.textContent = `This page is not being updated. ${error instanceof TypeError ? "The console cannot be reached." : error.message}`;
    offline.hidden = false;
    schedule();
  }
}

function refuse(form, ...why) {
  const notice = document.createElement("p");
  notice.className = "notice bad refusal";
  notice.role = "alert";
  notice.append(...why);
  form.append(notice);
}

async function send(form, submitter) {
  const fields = new FormData(form, submitter);
  const body = form.enctype === "multipart/form-data" ? fields : new URLSearchParams(fields);
  const response = await fetch(form.getAttribute("action"), { method: "POST", body });
  const page = await parse(response);
  if (response.status === 401 && response.redirected) return location.assign(response.url); // after signing out
  if (!response.ok) return refuse(form, ...(page.getElementById("problem")?.childNodes ?? [response.statusText]));
  if (response.redirected && response.url !== location.href.split("#")[0]) return location.assign(response.url);
  shown++;
  form.reset();
  if (response.redirected) return show(page);
  main().replaceWith(page.getElementById("main")); // a report, which has no address
  schedule();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.sending || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.querySelector(".refusal")?.remove();
  form.sending = true;
  form.ariaBusy = "true";
  await send(form, event.submitter).catch(() => refuse(form, "The console cannot be reached. The change may not have been made."));
  form.sending = false;
  form.ariaBusy = null;
});

document.addEventListener("change", (event) => {
  if (event.target.matches("[data-submit]")) event.target.form.requestSubmit();
});

// A page that comes back from the browser's cache must name its own scope.
addEventListener("pageshow", (event) => event.persisted && document.querySelector(".scope")?.reset());

document.addEventListener("keydown", (event) => {
  // Enter in a field would press a form's first button, and a verdict must be chosen.
  if (event.key === "Enter" && event.target.matches("[data-no-enter] input")) event.preventDefault();
  const search = document.querySelector(".filters input:not([type=hidden])");
  if (event.key === "/" && search && !event.target.matches("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  }
});

const dropTarget = (event) => event.dataTransfer.types.includes("Files") && document.querySelector(".drop input");

document.addEventListener("dragover", (event) => {
  if (dropTarget(event)) event.preventDefault();
});

document.addEventListener("drop", (event) => {
  const input = dropTarget(event);
  if (!input) return;
  event.preventDefault();
  input.files = event.dataTransfer.files;
  input.closest("[popover]")?.togglePopover(true);
});

schedule();
