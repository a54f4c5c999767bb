const PATHS = {
  overview: "M3 13V8m5 5V3m5 10V6",
  conversation: "M2.5 3.5h11v7.5h-6l-3 2.5v-2.5h-2z",
  run: "M2.5 4h6m-3 4h5m-2 4h5",
  why: "M6 6a2 2 0 1 1 3 1.7c-.7.4-1 .8-1 1.5m0 2.3v.1M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13",
  model: "M8 2l1.6 4.4L14 8l-4.4 1.6L8 14l-1.6-4.4L2 8l4.4-1.6z",
  tool: "M3 4.5L6.5 8 3 11.5m5.5.5H13",
  wait: "M8 4.5V8l2.5 1.5M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2",
  error: "M8 2l6.5 11.5h-13zm0 4.5v3m0 2v.1",
  ok: "M3 8.5l3.2 3L13 4.5",
  stop: "M4 4h8v8H4z",
  running: "M8 2a6 6 0 1 1-6 6",
  download: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  outside: "M6.5 3.5h-3v9h9v-3M9 2.5h4.5V7m0-4.5l-6 6",
  up: "M5 7l2.5-4.5c1.2 0 1.8 1 1.5 2L8.5 6.5H13.5l-1.5 7H5zM5 7H2.5v6.5H5",
  down: "M5 9l2.5 4.5c1.2 0 1.8-1 1.5-2L8.5 9.5H13.5l-1.5-7H5zM5 9H2.5V2.5H5",
  same: "M3.5 6h9m-9 4h9",
  fork: "M2 8h4l4-4h4M6 8l4 4h4",
  evaluation: "M2.5 3h4v10h-4zm7 0h4v10h-4z",
  theme: "M8 2a6 6 0 1 0 6 7 4.5 4.5 0 0 1-6-7",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
