import { useEffect, useState } from "react";

type Query = Record<string, string | number | boolean | undefined>;

export const address = (path: string, query: Query = {}) => {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([key, value]) => [key, String(value)]));
  return `/api/v1/runs/${path}${given.length ? `?${search}` : ""}`;
};

export const outputPath = (run: number, name: string) =>
  `${run}/outputs/${encodeURIComponent(name)}`;

async function call<T>(url: string, options?: RequestInit): Promise<T> {
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server can't be reached.");
  });
  const body = await response.json().catch(() => null);
  if (!response.ok) throw new Error(body?.detail ?? `The server answered ${response.status}.`);
  return body;
}

export const get = <T>(path: string, query?: Query) => call<T>(address(path, query));

export const csrfToken = () =>
  document.querySelector<HTMLMetaElement>('meta[name="csrf-token"]')?.content ?? "";

export function send<T>(method: string, path: string, body: object = {}) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken() };
  return call<T>(address(path), { method, headers, body: JSON.stringify(body) });
}

/** The answer at `url`. The previous one stays while the next is loading. */
export function useAnswer<T>(url: string) {
  const [answer, setAnswer] = useState<{ url: string; data?: T; error?: string }>();
  useEffect(() => {
    let wanted = true;
    call<T>(url).then(
      (data) => wanted && setAnswer({ url, data }),
      (error: Error) => wanted && setAnswer({ url, error: error.message }),
    );
    return () => {
      wanted = false;
    };
  }, [url]);
  return { data: answer?.data, error: answer?.error, loading: answer?.url !== url };
}
