import type { Profile } from "../model/offers";

const SHOWN_SHARES = 6;

const percent = (part: number, whole: number) => {
  const share = (100 * part) / whole;
  return share < 1 ? "<1%" : `${part < whole ? Math.min(99, Math.round(share)) : 100}%`;
};

export const inFigures = ({ rows, nulls, distinct }: Profile) =>
  `${distinct.toLocaleString("en")} distinct${nulls ? ` · ${percent(nulls, rows)} null` : ""}`;

export function Histogram({ bins }: { bins: number[] }) {
  const most = Math.max(...bins);
  return (
    <span className="histogram" aria-hidden>
      {[...bins.entries()].map(([n, times]) => (
        <i key={n} style={{ height: times ? `${Math.max(12, (100 * times) / most)}%` : 0 }} />
      ))}
    </span>
  );
}

/** A column in a header's space: its histogram, or the shares of its commonest values. */
export function Glance({ profile }: { profile: Profile }) {
  const { bins, commonest, rows, least, most } = profile;
  const first = commonest.slice(0, SHOWN_SHARES);
  const title = bins
    ? `From ${least} to ${most}`
    : first.map(([text, times]) => `${percent(times, rows)}  ${text}`).join("\n");
  return (
    <span className="glance" title={title}>
      {bins ? (
        <Histogram bins={bins} />
      ) : (
        <span className="shares" aria-hidden>
          {first.map(([text, times], n) => (
            <i key={text} style={{ width: `${(100 * times) / rows}%`, opacity: 1 - n * 0.14 }} />
          ))}
        </span>
      )}
      <small>{inFigures(profile)}</small>
    </span>
  );
}
