import { ChevronDown, Download as Icon } from "lucide-react";
import { useEffect, useRef } from "react";
import type { Output } from "./state";

const SHEET_ROWS = 1_048_575;
const FORMATS = [
  ["lines", "Text", "The lines as they were written"],
  ["spreadsheet_csv", "CSV", "Safe to open in a spreadsheet"],
  ["spreadsheet_tsv", "TSV", "The same, separated by tabs"],
  ["xlsx", "Excel", "Text stays text"],
  ["jsonl", "JSON Lines", "An object a row"],
  ["parquet", "Parquet", "Keeps the types"],
  ["csv", "Exact CSV", "For programs: text may run as a formula"],
  ["tsv", "Exact TSV", "The same, separated by tabs"],
] as const;

export function Download({ output }: { output: Output }) {
  const menu = useRef<HTMLDetailsElement>(null);
  useEffect(() => {
    const close = (event: Event) => {
      const toggling = menu.current?.firstElementChild?.contains(event.target as Node);
      const wanted = event instanceof KeyboardEvent ? event.key === "Escape" : !toggling;
      if (wanted) menu.current?.removeAttribute("open");
    };
    const listening = new AbortController();
    for (const type of ["click", "keydown"]) addEventListener(type, close, listening);
    return () => listening.abort();
  }, []);

  return (
    <details className="download" ref={menu}>
      <summary className="button small">
        <Icon size={13} /> Download <ChevronDown size={13} />
      </summary>
      <div className="download-menu">
        {FORMATS.map(([format, label, note]) => {
          if (format === "lines" && output.format !== "lines") return null;
          const fits = format !== "xlsx" || output.rows <= SHEET_ROWS;
          const href = fits ? `${output.download_url}?format=${format}` : undefined;
          const whole = format === "xlsx" && output.workbook && "The workbook, with all its sheets";
          return (
            <a key={format} href={href}>
              {label}{" "}
              <span className="muted">{fits ? whole || note : "Too many rows for a sheet"}</span>
            </a>
          );
        })}
      </div>
    </details>
  );
}
