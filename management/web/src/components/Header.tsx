import { type ReactNode, useEffect } from "react";

export function Header({
  title,
  about,
  children,
}: {
  title: string;
  about?: ReactNode;
  children?: ReactNode;
}) {
  useEffect(() => {
    document.title = `${title} · Ram`;
  }, [title]);
  return (
    <header className="page-header">
      <div className="page-title">
        <h1>{title}</h1>
        {about && <p className="muted">{about}</p>}
      </div>
      {children}
    </header>
  );
}
