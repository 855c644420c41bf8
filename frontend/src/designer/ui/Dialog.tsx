import { X } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { setState } from "../state/store";
import { IconButton } from "./IconButton";

export const closeDialog = () => setState({ dialog: null });

interface Props {
  title: string;
  className?: string;
  children: ReactNode;
}

export function Dialog({ title, className, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    element.current?.showModal();
    element.current?.querySelector<HTMLElement>("input, select, [data-first]")?.focus();
  }, []);
  return (
    <dialog ref={element} className={className} aria-label={title} onClose={closeDialog}>
      <div className="dialog-head">
        <h2>{title}</h2>
        <IconButton icon={X} label="Close" onClick={() => element.current?.close()} />
      </div>
      {children}
    </dialog>
  );
}
