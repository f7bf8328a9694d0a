// Builds elements, and brings the document into line with them. A string is only ever a text node or an attribute.

export const h = (tag, ...rest) => build(name => document.createElement(name), tag, rest);
export const svg = (tag, ...rest) => build(name => document.createElementNS('http://www.w3.org/2000/svg', name), tag, rest);

// The tag may have classes, as in 'p.note'. Of the rest, an object is attributes, and false, null or '' is nothing.
function build(create, tag, rest) {
  const [name, ...classes] = tag.split('.');
  const element = create(name);
  element.handlers = {};
  for (const part of rest.flat(Infinity)) {
    if (part?.constructor === Object) {
      for (const [key, value] of Object.entries(part)) set(element, key, value);
    } else if (part !== false && part != null && part !== '') {
      element.append(part);
    }
  }
  if (classes.length > 0) element.classList.add(...classes);
  return element;
}

function set(element, name, value) {
  if (name.startsWith('on')) element[name] = element.handlers[name] = value;
  else if (name === 'style') element.style.cssText = value; // the Content-Security-Policy forbids the attribute
  else if (value !== false && value != null) element.setAttribute(name, value === true ? '' : value);
}

// show changes only what differs, so that focus, selected text and scrolling outlast a refresh.
// An element is known again by its data-key, or else by its place among those of its tag and last class.
// A pre with an onfill makes its own content, so that a long text is not built anew each time.
export function show(parent, ...content) {
  patchChildren(parent, h('div', content));
  for (const element of parent.querySelectorAll('pre')) element.onfill?.(element);
}

function childrenByKey(parent) {
  const seen = new Map();
  return new Map([...parent.childNodes].map(node => {
    const kind = `${node.nodeName} ${node.dataset?.key ?? [...node.classList ?? []].at(-1)}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    return [`${kind} ${seen.get(kind)}`, node];
  }));
}

function patchChildren(parent, model) {
  const present = childrenByKey(parent), wanted = childrenByKey(model);
  for (const [key, node] of present) if (!wanted.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = present.get(key);
    if (node) patch(node, fresh);
    if (node === next) next = next.nextSibling;
    else if (node instanceof Element) move(node, next);
    else parent.insertBefore(node ?? fresh, next);
  }
}

// move puts back the scrolling of output, which the browser forgets.
function move(element, next) {
  const scrolled = [...element.querySelectorAll('pre')].map(pre => [pre, pre.scrollTop]);
  element.parentNode.insertBefore(element, next);
  for (const [pre, top] of scrolled) pre.scrollTop = top;
}

function patch(node, model) {
  if (node instanceof Text) {
    if (!model.data.startsWith(node.data)) node.data = model.data;
    else if (model.length > node.length) node.appendData(model.data.slice(node.length));
    return;
  }
  // Once the user has touched an input, its attributes no longer decide what it shows.
  if (node instanceof HTMLInputElement) {
    if (node.defaultValue !== model.defaultValue) node.value = model.defaultValue;
    node.checked = model.checked;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const {name, value} of model.attributes) if (node.getAttribute(name) !== value) set(node, name, value);
  for (const name in {...node.handlers, ...model.handlers}) set(node, name, model.handlers[name] ?? null);
  if (!model.onfill) patchChildren(node, model);
}

// redraw renders the present answers again, after a change that needs no new ones.
export const redraw = () => dispatchEvent(new Event('redraw'));

// refresh asks for new answers at once.
export const refresh = () => dispatchEvent(new Event('refresh'));
