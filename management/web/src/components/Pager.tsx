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
        Newer
      </button>
      <span className="muted">Page {Math.floor(offset / PAGE_SIZE) + 1}</span>
      <button type="button" disabled={!more} onClick={() => onChange(offset + PAGE_SIZE)}>
        Older
      </button>
    </div>
  );
}
