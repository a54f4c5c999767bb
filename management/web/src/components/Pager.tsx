import { t } from "../lib/i18n";
export const PAGE_SIZE = 50;

interface Props {
  offset: number;
  more: boolean;
  onChange: (offset: number) => void;
}

export function Pager({ offset, more, onChange }: Props) {
  if (!offset && !more) return null;
  return (
    <div className="pager">
      <button type="button" disabled={!offset} onClick={() => onChange(Math.max(0, offset - PAGE_SIZE))}>
        {t("Newer")}
      </button>
      <span className="muted">{t("Page {n}", { n: Math.floor(offset / PAGE_SIZE) + 1 })}</span>
      <button type="button" disabled={!more} onClick={() => onChange(offset + PAGE_SIZE)}>
        {t("Older")}
      </button>
    </div>
  );
}
