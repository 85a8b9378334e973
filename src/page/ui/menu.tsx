import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';

export interface MenuItem {
  label: string;
  detail?: string;
  disabled?: boolean;
  choose: () => void;
}

interface MenuProps {
  label: string;
  items: MenuItem[];
  /** Shown in place of an empty list. */
  whenEmpty?: string;
  buttonClass?: string;
  children: ComponentChildren;
}

/** A button that opens a list of commands. Arrow keys move through it; Escape, or leaving it, closes it. */
export function Menu({ label, items, whenEmpty, buttonClass, children }: MenuProps) {
  const [open, setOpen] = useState(false);
  const root = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);

  function moveFocus(by: number): void {
    const entries = [...root.current!.querySelectorAll<HTMLElement>('[role=menuitem]:enabled')];
    const index = entries.indexOf(document.activeElement as HTMLElement);
    entries.at((index + by) % entries.length)?.focus();
  }

  function close(): void {
    button.current!.focus();
    setOpen(false);
  }

  function onKeyDown(event: KeyboardEvent): void {
    if (!open || !['Escape', 'ArrowDown', 'ArrowUp'].includes(event.key)) return;
    event.preventDefault();
    if (event.key === 'Escape') close();
    else moveFocus(event.key === 'ArrowDown' ? 1 : -1);
  }

  useLayoutEffect(() => {
    if (!open) return;
    moveFocus(1);
    const closeIfOutside = (event: Event) => root.current!.contains(event.target as Node) || setOpen(false);
    const events = ['pointerdown', 'focusin'];
    events.forEach((name) => addEventListener(name, closeIfOutside));
    return () => events.forEach((name) => removeEventListener(name, closeIfOutside));
  }, [open]);

  return (
    <div class="menu" ref={root} onKeyDown={onKeyDown}>
      <button
        type="button"
        ref={button}
        class={buttonClass}
        aria-label={label}
        title={label}
        aria-haspopup="menu"
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      >
        {children}
      </button>
      {open && (
        <div role="menu" aria-label={label}>
          {items.map((item) => (
            <button
              type="button"
              role="menuitem"
              tabIndex={-1}
              disabled={item.disabled}
              onClick={() => {
                close();
                item.choose();
              }}
            >
              {item.label}
              {item.detail && <small>{item.detail}</small>}
            </button>
          ))}
          {items.length === 0 && <small>{whenEmpty}</small>}
        </div>
      )}
    </div>
  );
}
