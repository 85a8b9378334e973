import { render } from 'preact';
import { App } from './app';
import { adoptKeyFromLink } from './session';

adoptKeyFromLink();
// A sign-in link opened in a tab that already shows the page changes only the hash.
addEventListener('hashchange', adoptKeyFromLink);
render(<App />, document.getElementById('app')!);
