// Every page works without this script. It saves a paste, a selection and a reload, and makes a double click one.
"use strict";

// A link's code is in the fragment, so that no server or proxy logs it. It leaves
// the history before it is sent.
function signInFromFragment() {
  const form = document.querySelector("[data-sign-in]");
  const code = location.hash.slice(1);
  if (!form || !code) return;
  history.replaceState(null, "", location.pathname);
  form.elements.code.value = code;
  const button = form.querySelector("button");
  button.textContent = "Signing in…";
  button.disabled = true;
  form.submit();
}

function offerCopy(button) {
  const source = button.previousElementSibling;
  button.hidden = false;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 1500);
    } catch {
      getSelection().selectAllChildren(source);
    }
  });
}

function mirror(copy) {
  const source = document.getElementById(copy.dataset.mirrors);
  source?.addEventListener("input", () => (copy.textContent = source.value.trim()));
}

// A browser shows the answer to the last sending, which would say that the first had come in between.
function sendOnce(form) {
  const patience = 3000;
  let sentAt = -Infinity;
  addEventListener("pageshow", () => (sentAt = -Infinity));
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - sentAt < patience) event.preventDefault();
    else sentAt = event.timeStamp;
  });
}

// An element with data-polls waits for news, which it finds in the element with its ID on that page.
// News with data-follows names a link on this page, which is then followed.
async function poll(element) {
  const pause = 3000;
  for (let tries = 200; tries > 0; tries--) {
    await new Promise((resume) => setTimeout(resume, pause));
    const answer = await fetch(element.dataset.polls).catch(() => null);
    if (answer?.status === 403) return;
    if (!answer?.ok) continue;
    const news = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(element.id);
    if (!news) return;
    const onward = document.getElementById(news.dataset.follows ?? "");
    if (onward) return location.replace(onward.href);
    if (news.textContent !== element.textContent) element.replaceChildren(...news.childNodes);
    if (!news.dataset.polls) return;
  }
}

async function pollAndSaySo(element) {
  const notes = document.querySelectorAll("[data-while-polling]");
  notes.forEach((note) => (note.hidden = false));
  await poll(element);
  notes.forEach((note) => (note.hidden = true));
}

signInFromFragment();
addEventListener("hashchange", signInFromFragment);
document.querySelectorAll("[data-copy]").forEach(offerCopy);
document.querySelectorAll("[data-mirrors]").forEach(mirror);
document.querySelectorAll("form[method=post]").forEach(sendOnce);
document.querySelectorAll("[data-polls]").forEach(pollAndSaySo);
