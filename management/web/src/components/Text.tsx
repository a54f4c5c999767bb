import { memo, type ReactNode, useState } from "react";
import ReactMarkdown, { type Components, type Options } from "react-markdown";
import remarkCjkFriendly from "remark-cjk-friendly";
import remarkGfm from "remark-gfm";
import { t } from "../lib/i18n";

const SHOWN_AT_FIRST = 20_000; // characters; laying out a megabyte would freeze the page

export function OutsideLink({
  href,
  className,
  children,
}: {
  href?: string;
  className?: string;
  children: ReactNode;
}) {
  return (
    <a href={href} className={className} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

// Chinese has no space after **注意：**, and writes a range as 3~5.
const PLUGINS: Options["remarkPlugins"] = [remarkCjkFriendly, [remarkGfm, { singleTilde: false }]];

const COMPONENTS: Components = {
  a: ({ href, children }) => <OutsideLink href={href}>{children}</OutsideLink>,
  // Loading an image would tell its host about the reader, and whatever its address holds.
  img: ({ src, alt }) => <OutsideLink href={src}>{t("[image: {name}]", { name: alt || src })}</OutsideLink>,
};

function Clipped({ text, children }: { text: string; children: (shown: string) => ReactNode }) {
  const [whole, setWhole] = useState(false);
  if (whole || text.length <= SHOWN_AT_FIRST) return children(text);
  return (
    <>
      {children(text.slice(0, SHOWN_AT_FIRST))}
      <button type="button" className="link" onClick={() => setWhole(true)}>
        {t("Show all {n, number} characters", { n: text.length })}
      </button>
    </>
  );
}

/** HTML in the text is shown as text. */
export const Markdown = memo(({ text }: { text: string }) => (
  <div className="markdown">
    <Clipped text={text}>
      {(shown) => (
        <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
          {shown}
        </ReactMarkdown>
      )}
    </Clipped>
  </div>
));

/** One of Ram's own messages, which put commands in backticks. */
export function Sentence({ text }: { text: string }) {
  return text.split("`").map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part));
}

export function Verbatim({ text }: { text: string }) {
  const [copied, setCopied] = useState(false);
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(true));
  return (
    <div className="verbatim">
      {/* Browsers give the clipboard only to localhost and HTTPS. */}
      {isSecureContext && (
        <button type="button" className="copy" onClick={copy} onBlur={() => setCopied(false)}>
          {copied ? t("Copied") : t("Copy")}
        </button>
      )}
      <Clipped text={text}>{(shown) => <pre>{shown}</pre>}</Clipped>
    </div>
  );
}
