const PART = 4 * 2 ** 20; // bytes in one message

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", accept: "image/*" });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-widgets jupyter-button widget-button mod-primary",
    textContent: "Upload a photo",
    onclick: () => input.click(),
  });
  input.hidden = true;
  button.style.marginRight = "20px";
  input.onchange = async () => {
    if (!input.files.length) return;
    const bytes = await input.files[0].arrayBuffer();
    input.value = ""; // so that the same file can be chosen again
    for (let start = 0; start === 0 || start < bytes.byteLength; start += PART) {
      const message = { first: start === 0, last: start + PART >= bytes.byteLength };
      model.send(message, undefined, [bytes.slice(start, start + PART)]);
    }
  };
  el.append(button, input);
}

export default { render };
