// Parts of a page that are fetched again: a schedule's preview as you type, a backfill as it runs.

async function fresh(id, options) {
  try {
    const response = await fetch(location.href, options);
    return new DOMParser().parseFromString(await response.text(), "text/html").getElementById(id);
  } catch {
    return null; // the server is away; what is shown stays
  }
}

const form = document.querySelector("form[data-preview]");
if (form) {
  let latest;
  form.addEventListener("input", () => {
    clearTimeout(latest);
    const mine = setTimeout(async () => {
      const body = new URLSearchParams(new FormData(form));
      body.set("preview", "");
      // Not form.dataset, which is the field of that name.
      const part = await fresh(form.getAttribute("data-preview"), { method: "POST", body });
      if (part && mine === latest) document.getElementById(part.id).replaceChildren(...part.children);
    }, 250);
    latest = mine;
  });
}

async function refresh() {
  const shown = document.querySelector("[data-refresh]");
  if (!shown) return;
  const part = document.hidden ? null : await fresh(shown.id);
  // Replacing it would take the focus away, so that is done only for news.
  if (part && part.textContent !== shown.textContent) shown.replaceWith(part);
  setTimeout(refresh, 1500);
}
setTimeout(refresh, 1000);
