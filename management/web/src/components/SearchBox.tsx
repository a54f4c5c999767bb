import { useEffect, useRef, useState } from "react";
import { useKeys } from "../lib/hooks";

const PAUSE_MS = 200;

export function SearchBox({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange: (text: string) => void;
}) {
  const input = useRef<HTMLInputElement>(null);
  const [draft, setDraft] = useState<string | null>(null);
  // An input method shows pinyin while a word is being composed, which nobody wants to search for.
  const [composing, setComposing] = useState(false);
  useKeys({ "/": () => input.current?.select() });
  useEffect(() => {
    if (draft === null || composing) return;
    if (draft === value) return setDraft(null);
    const timer = setTimeout(() => onChange(draft), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [draft, value, composing, onChange]);

  return (
    <label className="search">
      <input
        ref={input}
        aria-label={label}
        placeholder={label}
        maxLength={500}
        value={draft ?? value}
        onChange={(event) => setDraft(event.target.value)}
        onCompositionStart={() => setComposing(true)}
        onCompositionEnd={() => setComposing(false)}
        onKeyDown={(event) => !composing && ["Escape", "Enter"].includes(event.key) && input.current?.blur()}
      />
      <kbd>/</kbd>
    </label>
  );
}
