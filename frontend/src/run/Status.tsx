import { sentence } from "./format";

export function Status({ status, label }: { status: string; label?: string | false | null }) {
  return <span className={`badge ${status}`}>{label || sentence(status)}</span>;
}
