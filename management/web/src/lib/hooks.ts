import { useCallback, useEffect, useEffectEvent, useState } from "react";
import { useSearchParams } from "wouter";

type Changes = Record<string, string | null>;

/** The query string, and a way to change some of its keys. An empty value removes its key. */
export function useQuery(): [URLSearchParams, (changes: Changes) => void] {
  const [query, setQuery] = useSearchParams();
  const change = useCallback(
    (changes: Changes) => {
      const entries = Object.entries({
        ...Object.fromEntries(new URLSearchParams(location.search)),
        ...changes,
      });
      setQuery(
        entries.filter((entry): entry is [string, string] => Boolean(entry[1])),
        { replace: true },
      );
    },
    [setQuery],
  );
  return [query, change];
}

/** Shortcuts by `KeyboardEvent.key`. They rest while someone types, or a dialog is open. */
export function useKeys(actions: Record<string, () => void>): void {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const taken = (event.target as Element).closest("input, select, dialog");
    const action = actions[event.key];
    if (!action || taken || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => onKey(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

/** Seconds since the epoch, moving on while `ticking`. */
export function useNow(ticking: boolean): number {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    if (!ticking) return;
    const timer = setInterval(() => setNow(Date.now()), 500);
    return () => clearInterval(timer);
  }, [ticking]);
  return now / 1000;
}

/** A preference that this browser remembers. */
export function useStored(name: string, initial: string): [string, (value: string) => void] {
  const [value, setValue] = useState(() => localStorage.getItem(`ram.${name}`) ?? initial);
  useEffect(() => localStorage.setItem(`ram.${name}`, value), [name, value]);
  return [value, setValue];
}
