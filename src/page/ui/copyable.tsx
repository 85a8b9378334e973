import { useRef, useState } from 'preact/hooks';

export const shellWord = (text: string) => `'${text.replaceAll("'", "'\\''")}'`;

export function Copyable({ label, text }: { label: string; text: string }) {
  const field = useRef<HTMLInputElement>(null);
  const [copied, setCopied] = useState<string>();
  // A page that is served over plain HTTP has no clipboard. The text is then left selected, to be copied by hand.
  const copy = () => {
    field.current?.select();
    void navigator.clipboard?.writeText(text).then(() => setCopied(text));
  };
  return (
    <div class="line">
      <input class="grow" ref={field} aria-label={label} readOnly value={text} />
      <button class="small" aria-label={`Copy the ${label}`} onClick={copy} onBlur={() => setCopied(undefined)}>
        {copied === text ? 'Copied' : 'Copy'}
      </button>
    </div>
  );
}
