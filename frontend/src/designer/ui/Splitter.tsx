import { type KeyboardEvent, type PointerEvent, useState } from "react";

/** A panel's size in pixels, which the browser remembers. */
export function usePanelSize(name: string, usual: number) {
  const key = `mrweb.size.${name}`;
  const [size, setSize] = useState(() => Number(localStorage.getItem(key)) || usual);
  function resize(next: number) {
    localStorage.setItem(key, `${next}`);
    setSize(next);
  }
  return [size, resize] as const;
}

interface Props {
  label: string;
  /** The side of the window that the panel sits at. */
  side: "right" | "bottom";
  size: number;
  least: number;
  onResize: (size: number) => void;
}

export function Splitter({ label, side, size, least, onResize }: Props) {
  const most = Math.round((side === "right" ? innerWidth : innerHeight) * 0.65);
  const resize = (next: number) => onResize(Math.round(Math.max(least, Math.min(most, next))));
  function drag(event: PointerEvent) {
    if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
    resize(side === "right" ? innerWidth - event.clientX : innerHeight - event.clientY);
  }
  function press({ key }: KeyboardEvent) {
    if (key === "ArrowUp" || key === "ArrowLeft") resize(size + 24);
    if (key === "ArrowDown" || key === "ArrowRight") resize(size - 24);
  }
  return (
    <hr
      className={`splitter ${side}`}
      aria-label={label}
      aria-orientation={side === "right" ? "vertical" : "horizontal"}
      aria-valuenow={size}
      aria-valuemin={least}
      aria-valuemax={most}
      tabIndex={0}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
      }}
      onPointerMove={drag}
      onKeyDown={press}
    />
  );
}
