import { useEffect, useState } from "react";
import { objectUrl } from "../api/client";
import type { Picture } from "../api/types";
import { t } from "../lib/i18n";

/** The names of a message's files, and those images that the model was shown. */
export function Files({ names, images = [] }: { names: string[]; images?: Picture[] }) {
  if (!names.length) return null;
  return (
    <div className="files">
      <div className="tags">
        {names.map((name, index) => (
          <span key={index}>{name}</span>
        ))}
      </div>
      {images.map(({ sha }, index) => (
        <StoredImage key={index} sha={sha} alt={t("Attached to the message")} />
      ))}
    </div>
  );
}

export function StoredImage({ sha, alt }: { sha: string; alt: string }) {
  const [source, setSource] = useState("");
  useEffect(() => {
    const loading = objectUrl(`/api/images/${sha}`).catch(() => "");
    loading.then(setSource);
    return () => void loading.then(URL.revokeObjectURL);
  }, [sha]);
  return source && <img src={source} alt={alt} />;
}
