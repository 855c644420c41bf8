import {
  ArrowDownWideNarrow,
  ArrowRight,
  Blend,
  Code,
  Columns3,
  CopyMinus,
  FileOutput,
  Funnel,
  Hash,
  ListTree,
  ListX,
  type LucideIcon,
  PanelsTopLeft,
  Regex,
  Scissors,
  Shuffle,
  Sigma,
  Sprout,
  SquareFunction,
  Terminal,
  Trophy,
  WholeWord,
} from "lucide-react";
import type { StepKind } from "../model/catalog";

// Decoration only: a step that isn't listed gets the icon of its phase.
const ICONS = new Map<string, LucideIcon>([
  ["aggregate", Sigma],
  ["counter", Hash],
  ["derive", SquareFunction],
  ["distinct", CopyMinus],
  ["explode", ListTree],
  ["filter", Funnel],
  ["join", Blend],
  ["regex", Regex],
  ["select", Columns3],
  ["sort", ArrowDownWideNarrow],
  ["split", Scissors],
  ["stem", Sprout],
  ["stopwords", ListX],
  ["streaming", Terminal],
  ["tokenize", WholeWord],
  ["top", Trophy],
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
