// What the page shows is in the address's fragment, as in #job=ID&task=3, so that links and Back work.

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const linkTo = fields => `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null))}`;

export const linkWith = changes => linkTo({...place(), ...changes});

export function go(link) {
  location.hash = link;
}

// numberBelow is null for anything but a whole number under the limit, since an address can be edited.
export const numberBelow = (limit, text) => /^\d+$/.test(text) && Number(text) < limit ? Number(text) : null;
