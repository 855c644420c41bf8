import {
  ArrowDownWideNarrow,
  ArrowRight,
  Blend,
  Braces,
  Code,
  Columns3,
  CopyMinus,
  DatabaseZap,
  Dices,
  Eraser,
  FileOutput,
  Funnel,
  Hash,
  Link2,
  ListTree,
  ListX,
  type LucideIcon,
  PanelsTopLeft,
  Regex,
  Rows3,
  Scissors,
  ShieldCheck,
  Shuffle,
  Sigma,
  Sprout,
  SquareFunction,
  Table2,
  Terminal,
  TextCursorInput,
  Trophy,
  WholeWord,
} from "lucide-react";
import type { StepKind } from "../model/catalog";

// Decoration only: a step that isn't listed gets the icon of its phase.
const ICONS = new Map<string, LucideIcon>([
  ["aggregate", Sigma],
  ["check", ShieldCheck],
  ["counter", Hash],
  ["derive", SquareFunction],
  ["distinct", CopyMinus],
  ["drop", Eraser],
  ["explode", ListTree],
  ["filter", Funnel],
  ["join", Blend],
  ["parse", Braces],
  ["pivot", Table2],
  ["regex", Regex],
  ["rename", TextCursorInput],
  ["sample", Dices],
  ["select", Columns3],
  ["sort", ArrowDownWideNarrow],
  ["split", Scissors],
  ["sql", DatabaseZap],
  ["stem", Sprout],
  ["stopwords", ListX],
  ["streaming", Terminal],
  ["tokenize", WholeWord],
  ["top", Trophy],
  ["unpivot", Rows3],
  ["use", Link2],
  ["window", PanelsTopLeft],
]);
const BY_PHASE = { map: ArrowRight, shuffle: Shuffle, output: FileOutput };

export function StepIcon({ step }: { step: StepKind | undefined }) {
  const phase = step?.phase ?? "map";
  const Icon = ICONS.get(step?.kind ?? "") ?? (step?.code ? Code : BY_PHASE[phase]);
  return (
    <i className={`step-icon ${phase}`}>
      <Icon />
    </i>
  );
}
