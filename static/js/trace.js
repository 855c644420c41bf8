// Loads a trace's page again once the trace has moved on.
const known = document.querySelector("[data-trace-status]").dataset.traceStatus;

async function poll(pause) {
  const response = await fetch("?status").catch(() => null);
  const answer = await response?.json().catch(() => ({}));
  if (answer && answer.status !== known) location.reload();
  else setTimeout(poll, pause, Math.min(1000, pause * 1.3));
}

poll(150);
