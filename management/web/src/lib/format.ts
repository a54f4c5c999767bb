import { language, t } from "./i18n";

export const NONE = "–";

const short = new Intl.NumberFormat(language, { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number) => value.toLocaleString(language);
export const compact = (value: number) => short.format(value);
export const list = (items: string[]) => new Intl.ListFormat(language, { style: "narrow" }).format(items);
export const tokens = (of: { input_tokens: number; output_tokens: number }) =>
  of.input_tokens + of.output_tokens;

export function duration(seconds: number | null): string {
  if (seconds === null) return NONE;
  if (seconds < 0.9995) return t("{ms} ms", { ms: Math.max(0, Math.round(seconds * 1000)) });
  if (seconds < 59.95) return t("{s} s", { s: Number(seconds.toFixed(1)) });
  const whole = Math.round(seconds);
  if (whole < 3600) {
    const [min, s] = [Math.floor(whole / 60), whole % 60];
    return s ? t("{min} min {s} s", { min, s }) : t("{min} min", { min });
  }
  const minutes = Math.round(whole / 60);
  if (minutes < 2880) {
    const [h, min] = [Math.floor(minutes / 60), minutes % 60];
    return min ? t("{h} h {min} min", { h, min }) : t("{h} h", { h });
  }
  return t("{days} days", { days: Math.round(minutes / 1440) });
}

export function cost(dollars: number | null): string {
  if (dollars === null) return NONE;
  const digits = dollars > 0 && dollars < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return dollars.toLocaleString(language, {
    style: "currency",
    currency: "USD",
    currencyDisplay: "narrowSymbol",
    ...digits,
  });
}

export const percent = (part: number, whole: number) =>
  whole ? `${Number(((100 * part) / whole).toFixed(1))}%` : NONE;

const signed = new Intl.NumberFormat(language, {
  style: "percent",
  signDisplay: "exceptZero",
  maximumFractionDigits: 1,
});
export const change = (before: number | null, after: number | null) =>
  before && after !== null ? signed.format(after / before - 1) : NONE;

const DAY = { month: "short", day: "numeric" } as const;
const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const formatter = (options: Intl.DateTimeFormatOptions) => {
  const format = new Intl.DateTimeFormat(language, options);
  return (seconds: number) => format.format(seconds * 1000);
};

export const day = formatter(DAY);
export const clock = formatter(CLOCK);
export const moment = formatter({ ...DAY, ...CLOCK });
export const exactMoment = formatter({ dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });
