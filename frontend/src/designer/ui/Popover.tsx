import { type KeyboardEvent, type ReactNode, useLayoutEffect, useRef } from "react";

const MARGIN = 8;

interface Props {
  label: string;
  anchor: DOMRect;
  children: ReactNode;
  onClose: () => void;
}

/** A small dialog by an element. Up and Down move among its `.item`s. */
export function Popover({ label, anchor, children, onClose }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    if (!dialog) return;
    dialog.showModal();
    dialog.querySelector<HTMLElement>(".item")?.focus();
    const { width, height } = dialog.getBoundingClientRect();
    const below = anchor.bottom + height + MARGIN <= innerHeight;
    const within = (start: number, room: number) =>
      `${Math.max(MARGIN, Math.min(start, room - MARGIN))}px`;
    dialog.style.left = within(anchor.left, innerWidth - width);
    dialog.style.top = within(
      below ? anchor.bottom + 2 : anchor.top - height - 2,
      innerHeight - height,
    );
  }, [anchor]);

  function press(event: KeyboardEvent<HTMLDialogElement>) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const items = [...event.currentTarget.querySelectorAll<HTMLElement>(".item")];
    const at = items.indexOf(event.target as HTMLElement);
    if (!by || at < 0) return;
    event.preventDefault();
    items.at((at + by) % items.length)?.focus();
  }
  return (
    <dialog
      ref={element}
      className="popover"
      aria-label={label}
      onClose={onClose}
      onKeyDown={press}
      onClick={({ target }) => target === element.current && element.current.close()}
    >
      {children}
    </dialog>
  );
}
