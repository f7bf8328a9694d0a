// Keeps the token in this tab's session storage, so that it ends with the tab, and passes it to the page's other tabs.

const tokenKey = 'harrier-token';
const devPrefix = 'dev-'; // of the token in a link from harrier dev

// Only this scheme, host and port can hear the channel. Under a proxy's path they may serve other programs too, so there is none.
const tabs = location.pathname === '/' ? new BroadcastChannel('harrier') : null;

// Another tab may still offer a token that this one has found to be refused.
const refused = new Set();

export const token = () => sessionStorage.getItem(tokenKey);
export const hasToken = () => token() !== null;
export const keepToken = text => sessionStorage.setItem(tokenKey, text.trim());
export const askOtherTabs = () => hasToken() || tabs?.postMessage({kind: 'ask'});

// dropRefusedToken returns whether the token came from harrier dev.
export function dropRefusedToken() {
  const dropped = token() ?? '';
  refused.add(dropped);
  sessionStorage.removeItem(tokenKey);
  askOtherTabs();
  return dropped.startsWith(devPrefix);
}

export function signOutAllTabs() {
  sessionStorage.removeItem(tokenKey);
  tabs?.postMessage({kind: 'sign-out'});
}

// listenToOtherTabs calls changed when one of them has signed this tab in or out.
export const listenToOtherTabs = changed => tabs?.addEventListener('message', ({data}) => {
  if (data.kind === 'ask' && hasToken()) {
    tabs.postMessage({kind: 'offer', token: token()});
  } else if (data.kind === 'offer' && !hasToken() && !refused.has(data.token)) {
    keepToken(data.token);
    changed();
  } else if (data.kind === 'sign-out') {
    sessionStorage.removeItem(tokenKey);
    changed();
  }
});
