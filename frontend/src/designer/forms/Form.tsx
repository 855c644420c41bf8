import { Copy, Trash2 } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { equalNames, freeName, takenNames } from "../model/workflow";
import type { Problem } from "../state/api";
import { duplicate, remove } from "../state/commands";
import { page } from "../state/page";
import { getState } from "../state/store";
import { IconButton } from "../ui/IconButton";
import { Locked } from "./Editor";
import { Labelled } from "./Field";
import { NameInput } from "./simple";

const CONTROLS = "input:not([hidden]), select, textarea, .cm-content";

interface Props {
  icon: ReactNode;
  title: string;
  subtitle?: ReactNode;
  tools?: ReactNode;
  locked?: boolean;
  children: ReactNode;
}

export function Form({ icon, title, subtitle, tools, locked = !page.canEdit, children }: Props) {
  const body = useRef<HTMLFieldSetElement>(null);
  useEffect(() => {
    if (!getState().focusForm) return;
    // Whoever adds a step by typing goes on to type its expression.
    const controls = [...(body.current?.querySelectorAll<HTMLElement>(CONTROLS) ?? [])];
    const first = controls.find((control) => !control.closest(".picker"));
    first?.focus();
    if (first instanceof HTMLInputElement) first.select();
  }, []);
  return (
    <>
      <header>
        {icon}
        <h2>{title}</h2>
        <span className="muted truncate grow">{subtitle}</span>
        {page.canEdit && tools}
      </header>
      <div className="form" tabIndex={locked ? 0 : undefined}>
        <fieldset ref={body} disabled={locked}>
          <Locked value={locked}>{children}</Locked>
        </fieldset>
      </div>
    </>
  );
}

export const Duplicate = ({ noun }: { noun: string }) => (
  <IconButton icon={Copy} label={`Duplicate ${noun}`} keys="Ctrl+D" onClick={duplicate} />
);

export const Delete = ({ noun }: { noun: string }) => (
  <IconButton icon={Trash2} label={`Delete ${noun}`} keys="Delete" onClick={remove} />
);

/** The name of a job or an input, which share one namespace. */
export function NameField({ name, onRename }: { name: string; onRename: (name: string) => void }) {
  const others = () => takenNames(getState().doc).filter((other) => other !== name);
  const refuse = (text: string) =>
    others().some((other) => equalNames(other, text)) ? `The name ${text} is taken.` : undefined;
  const instead = (text: string) => freeName(text, others());
  const problems: Problem[] = [];
  return (
    <Labelled label="Name" problems={problems}>
      <NameInput label="Name" value={name} {...{ problems, refuse, instead }} onChange={onRename} />
    </Labelled>
  );
}
