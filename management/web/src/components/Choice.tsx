interface Props {
  label: string;
  options: [value: string, text: string][];
  value: string;
  onChange: (value: string) => void;
}

export function Segments({ label, options, value, onChange }: Props) {
  return (
    <fieldset className="segments" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </fieldset>
  );
}

/** Shows its label while nothing is chosen. */
export function Dropdown({ label, options, value, onChange }: Props) {
  const isListed = !value || options.some(([option]) => option === value);
  return (
    <select
      aria-label={label}
      className={value && "chosen"}
      value={value}
      onChange={(event) => onChange(event.target.value)}
    >
      <option value="">{label}</option>
      {!isListed && <option>{value}</option>}
      {options.map(([option, text]) => (
        <option key={option} value={option}>
          {text}
        </option>
      ))}
    </select>
  );
}
