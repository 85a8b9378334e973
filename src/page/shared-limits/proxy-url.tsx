import { Copyable, shellWord } from '../ui/copyable';

export function ProxyUrl({ url, upstream }: { url: string; upstream: string }) {
  return (
    <div class="field">
      <small>In place of {upstream}, give programs this base URL. Whoever has it can use the limit.</small>
      <Copyable label="proxy URL" text={url} />
      <Copyable label="curl command" text={`curl -i ${shellWord(`${url}/`)}`} />
    </div>
  );
}
