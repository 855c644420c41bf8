import { addJob, duplicate, remove, run } from "../state/commands";
import { page } from "../state/page";
import { flush } from "../state/saving";
import { getState, redo, setState, undo } from "../state/store";

export const SHORTCUTS: [keys: string, meaning: string][] = [
  ["/", "Find a step; Enter adds the first match"],
  ["R", "Go to the rows; the arrows move, and Enter opens a menu"],
  ["N", "Add a job"],
  ["↑ ↓", "Select the previous or next step or job"],
  ["← →", "Select what it reads, or what reads it"],
  ["Enter", "Go to the selection's settings"],
  ["Esc", "Go back to the canvas"],
  ["Alt+↑ Alt+↓", "Move the step"],
  ["Ctrl+D", "Duplicate the step or job"],
  ["Delete", "Delete the selection"],
  ["Ctrl+Z", "Undo"],
  ["Ctrl+Shift+Z", "Redo"],
  ["Ctrl+Space", "Complete a column or function"],
  ["Ctrl+Enter", "Run the workflow"],
  ["?", "Show these shortcuts"],
];

const focus = (selector: string) => document.querySelector<HTMLElement>(selector)?.focus();

function removeAndStay(): void {
  remove();
  focus(".canvas");
}

const ANYWHERE = new Map<string, () => unknown>([
  ["mod+z", undo],
  ["mod+shift+z", redo],
  ["mod+y", redo],
  ["mod+d", duplicate],
  ["mod+s", flush],
  ["mod+enter", () => page.canEdit && run()],
  ["escape", () => focus(".canvas")],
]);

const OUTSIDE_FIELDS = new Map<string, () => unknown>([
  ["/", () => focus("#palette-search")],
  ["r", () => focus(".sample:last-of-type th button")],
  ["n", () => addJob()],
  ["?", () => setState({ dialog: "keys" })],
]);

const ON_CANVAS = new Map([
  ["delete", removeAndStay],
  ["backspace", removeAndStay],
]);

export function press(event: KeyboardEvent): void {
  const { target, ctrlKey, metaKey, shiftKey, altKey } = event;
  if (event.defaultPrevented || altKey || getState().dialog || !(target instanceof Element)) return;
  if (target.closest("dialog")) return;
  const modifiers = ctrlKey || metaKey ? `mod+${shiftKey ? "shift+" : ""}` : "";
  const keys = modifiers + (event.key ?? "").toLowerCase();
  const inField = target.closest("input, select, textarea, .cm-editor");
  // A stray Delete in a form must not take the whole step with it.
  const onCanvas = target.closest(".canvas");
  const action =
    ANYWHERE.get(keys) ??
    (inField ? undefined : OUTSIDE_FIELDS.get(keys)) ??
    (onCanvas ? ON_CANVAS.get(keys) : undefined);
  if (!action) return;
  event.preventDefault();
  action();
}
