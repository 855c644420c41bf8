// Uploading by drag and drop, and trying reading options.

const csrfToken = document.querySelector('meta[name="csrf-token"]').content;

// The names that the server never reads. A partition's folder, such as _day=1/, is data, and so
// may _b.csv be.
const HIDDEN = /(^|\/)((\.|~\$)[^/]*$|_[^/.]*$|([._]|~\$)[^/=]*\/)/;

function spelled(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  const unit = ["bytes", "KB", "MB", "GB", "TB"][power];
  return `${(bytes / 1000 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

function showError(form, message) {
  const notice = form.querySelector("[data-error]");
  notice.textContent = message;
  notice.hidden = !message;
}

// Posts to the API, then opens the dataset. Unlike fetch, this reports an upload's progress.
function send(form, body) {
  const request = new XMLHttpRequest();
  request.open("POST", form.action);
  request.setRequestHeader("X-CSRFToken", csrfToken);
  request.responseType = "json";
  request.addEventListener("load", () => {
    // Later, so that the request has ended and nothing asks whether to leave the page.
    if (request.status < 300) setTimeout(() => location.assign(request.response.url));
    else showError(form, request.response?.detail ?? `The server answered ${request.status}.`);
  });
  request.addEventListener("error", () =>
    showError(form, "The connection broke, and nothing was stored. Try again."),
  );
  showError(form, "");
  queueMicrotask(() => request.send(body)); // once the caller has added its listeners
  return request;
}

async function filesBelow(entry, prefix) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, name: prefix + entry.name }];
  }
  return filesIn(entry, `${prefix}${entry.name}/`);
}

async function filesIn(folder, prefix) {
  const reader = folder.createReader();
  const found = [];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return found;
    for (const entry of batch) found.push(...(await filesBelow(entry, prefix)));
  }
}

const named = (files) => [...files].map((file) => ({ file, name: file.name }));

function setUpUpload(form) {
  const picker = form.querySelector('[type="file"]');
  const submit = form.querySelector('[type="submit"]');
  const progress = form.querySelector("progress");
  const status = form.querySelector("[data-status]");
  const nameField = form.elements.namedItem("name");
  let chosen = [];
  let request = null;

  function choose(files, title) {
    if (request || !files.length) return;
    chosen = files.filter(({ name }) => !HIDDEN.test(name));
    const bytes = chosen.reduce((sum, { file }) => sum + file.size, 0);
    const refusal = refusalOf(chosen.length, bytes, form.dataset);
    showError(form, refusal);
    form.querySelector("[data-chosen]").hidden = Boolean(refusal);
    if (refusal) return;
    const what = chosen.length > 1 ? `${chosen.length.toLocaleString()} files` : chosen[0].name;
    const skipped = files.length - chosen.length;
    const note = skipped ? `, leaving out ${skipped} hidden, such as _SUCCESS` : "";
    form.querySelector("[data-summary]").textContent = `${what} (${spelled(bytes)})${note}`;
    if (nameField) {
      const stem = (title ?? chosen[0].name).split(".")[0];
      nameField.value = stem.replace(/[^\p{L}\p{N} _-]+/gu, "_").trim().slice(0, 100);
    }
    (nameField ?? submit).focus();
  }

  picker.addEventListener("change", () => choose(named(picker.files)));
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.add("over");
  });
  document.addEventListener("dragleave", () => form.classList.remove("over"));
  document.addEventListener("drop", async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    form.classList.remove("over");
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry());
    if (!entries.some((entry) => entry?.isDirectory)) choose(named(event.dataTransfer.files));
    else if (entries.length === 1) choose(await filesIn(entries[0], ""), entries[0].name);
    else choose((await Promise.all(entries.map((entry) => filesBelow(entry, "")))).flat());
  });

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (request || !chosen.length) return;
    const body = new FormData(form);
    for (const { file, name } of chosen) {
      body.append("names", name);
      body.append("files", file);
    }
    submit.disabled = true;
    progress.hidden = false;
    request = send(form, body);
    request.upload.addEventListener("progress", ({ loaded, total }) => {
      progress.value = loaded / total;
      status.textContent = loaded < total ? `${spelled(loaded)} of ${spelled(total)}` : "Storing…";
    });
    request.addEventListener("loadend", () => {
      request = null;
      submit.disabled = false;
      progress.hidden = true;
      status.textContent = "";
    });
  });
  form.addEventListener("reset", () => {
    request?.abort();
    chosen = [];
    form.querySelector("[data-chosen]").hidden = true;
    showError(form, "");
  });
  window.addEventListener("beforeunload", (event) => request && event.preventDefault());
}

function refusalOf(count, bytes, { maxFiles, maxBytes }) {
  if (!count) return "Hidden files, such as .a.csv or _SUCCESS, are never read. Rename the files.";
  if (count > maxFiles) return `One upload takes up to ${maxFiles} files. Add the rest afterwards.`;
  if (bytes > maxBytes) {
    return `One upload takes up to ${spelled(maxBytes)}. Send the files in parts, or ask an admin to raise MRWEB_MAX_UPLOAD.`;
  }
  return "";
}

for (const form of document.querySelectorAll("[data-upload]")) setUpUpload(form);

for (const form of document.querySelectorAll("[data-send]")) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(form, new FormData(form));
  });
}

document.addEventListener("change", ({ target }) => {
  if (target.matches(".column-type")) target.form.requestSubmit();
});

// A dialog whose form was refused comes back with what was typed.
document.querySelector("dialog[data-refused]")?.showModal();
