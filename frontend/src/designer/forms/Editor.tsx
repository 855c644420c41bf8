// CodeMirror, for one SQL expression or a whole text.

import {
  autocompletion,
  type Completion,
  type CompletionContext,
  closeBrackets,
  closeBracketsKeymap,
} from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, indentWithTab } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { PostgreSQL } from "@codemirror/lang-sql";
import { yaml } from "@codemirror/lang-yaml";
import {
  bracketMatching,
  indentOnInput,
  indentUnit,
  syntaxHighlighting,
} from "@codemirror/language";
import { EditorState, type Extension, Transaction } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { createContext, useContext, useEffect, useRef } from "react";
import { catalog } from "../model/catalog";
import { asObj } from "../model/json";
import { asSql } from "../model/phrases";
import type { Column } from "../state/api";
import { page } from "../state/page";
import { getState } from "../state/store";
import { classes } from "../ui/format";
import { typeOf, useSurroundings } from "./context";

export type Language = "sql" | "query" | "python" | "yaml" | "text";

/** A disabled fieldset stops inputs, but not editors. */
export const Locked = createContext(!page.canEdit);

const KEYWORDS =
  "and or not in is null like ilike between case when then else end distinct cast " +
  "select from rows where group by all having order limit join on using over partition";
const CONTEXT = ["count", "config", "params"].map((label) => ({ label, type: "property" }));

function completeSql(context: CompletionContext, columns: Column[]) {
  const word = context.matchBefore(/\$?\w*/);
  const inText = context.state.sliceDoc(0, context.pos).split("'").length % 2 === 0;
  if (!word || inText || (!/^[$A-Za-z_]/.test(word.text) && !context.explicit)) return null;
  if (/(::|\bas\s)\s*$/i.test(context.state.sliceDoc(0, word.from))) {
    return { from: word.from, options: catalog.types.map((label) => ({ label, detail: "type" })) };
  }
  const params = [...asObj(getState().doc.get("params")).keys()];
  const options: Completion[] = [
    ...columns.map((c) => ({ label: c.name, apply: asSql(c.name), detail: typeOf(c), boost: 99 })),
    ...params.map((name) => ({ label: `$${name}`, detail: "parameter", boost: 50 })),
    ...KEYWORDS.split(" ").map((label) => ({ label, boost: 10 })),
    ...catalog.functions.map(({ name, kind }) => ({ label: name, detail: kind })),
  ];
  return { from: word.from, options, validFor: /^\$?\w*$/ };
}

function completePython(context: CompletionContext, columns: Column[]) {
  const member = context.matchBefore(/\bctx\.\w*/);
  if (member) return { from: member.from + "ctx.".length, options: CONTEXT };
  const key = context.matchBefore(/\[["'][^"']*/);
  const options = columns.map((column) => ({ label: column.name, detail: typeOf(column) }));
  return key && { from: key.from + 2, options };
}

function extensionsFor(language: Language, columns: () => Column[]): Extension {
  const completing =
    (source: typeof completeSql | typeof completePython) => (c: CompletionContext) =>
      source(c, columns());
  if (language === "sql" || language === "query") {
    return [
      PostgreSQL.language,
      EditorView.lineWrapping,
      autocompletion({ icons: false, override: [completing(completeSql)] }),
      language === "sql"
        ? keymap.of([{ key: "Enter", run: () => true }])
        : [history(), keymap.of(historyKeymap)],
    ];
  }
  const whole = [lineNumbers(), history(), keymap.of([...historyKeymap, indentWithTab])];
  if (language !== "python") return [whole, language === "yaml" ? yaml() : []];
  const support = python();
  const own = support.language.data.of({ autocomplete: completing(completePython) });
  return [whole, support, own, indentUnit.of("    "), autocompletion({ icons: false })];
}

interface Props {
  language: Language;
  label: string;
  value: string;
  hint?: string;
  invalid?: boolean;
  onChange: (text: string) => void;
}

export function Editor({ language, label, value, hint = "", invalid, onChange }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  const locked = useContext(Locked);
  const { columns } = useSurroundings();
  const latest = useRef({ value, columns, onChange });
  latest.current = { value, columns, onChange };

  useEffect(() => {
    const editor = new EditorView({
      parent: element.current ?? undefined,
      doc: latest.current.value,
      extensions: [
        extensionsFor(language, () => latest.current.columns ?? []),
        // Mod-Enter runs the workflow.
        keymap.of([...closeBracketsKeymap, ...defaultKeymap.filter((k) => k.key !== "Mod-Enter")]),
        [closeBrackets(), bracketMatching(), indentOnInput()],
        syntaxHighlighting(classHighlighter),
        hint ? placeholder(hint) : [],
        EditorState.readOnly.of(locked),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of(({ docChanged, transactions, state }) => {
          const typed = docChanged && !transactions.some((t) => t.annotation(Transaction.remote));
          if (typed) latest.current.onChange(state.doc.toString());
        }),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [language, label, hint, locked]);

  useEffect(() => {
    const editor = view.current;
    if (!editor || editor.state.doc.toString() === value) return;
    editor.dispatch({
      changes: { from: 0, to: editor.state.doc.length, insert: value },
      annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)],
    });
  }, [value]);

  return <div ref={element} className={classes("editor", language, invalid && "invalid")} />;
}
