// Names the controls that Django's admin leaves without a name for screen readers.

function nameControls() {
  for (const cell of document.querySelectorAll(".tabular td")) {
    const heading = cell.closest("table").tHead?.rows[0].cells[cell.cellIndex];
    for (const control of cell.querySelectorAll("input, select, textarea")) {
      control.ariaLabel = heading?.textContent.trim() ?? null;
    }
  }
  for (const select of document.querySelectorAll("select:has(+ .select2)")) {
    const name = select.ariaLabel ?? select.labels[0]?.textContent ?? null;
    for (const part of select.nextElementSibling.querySelectorAll("[role]")) part.ariaLabel = name;
  }
}

// jQuery's own callbacks, which make the pickers, come first.
const soon = () => (window.django?.jQuery ?? setTimeout)(nameControls);
addEventListener("load", soon);
document.addEventListener("formset:added", soon);

// The queue's pages lack Django's script for the box that selects all rows.
document.addEventListener("change", ({ target }) => {
  if (target.id !== "action-toggle" || window.Actions) return;
  for (const box of document.querySelectorAll(".action-select")) box.checked = target.checked;
});
