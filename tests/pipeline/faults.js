// What would trouble a reader of the open page, as a list of sentences.
(fileDpi) => {
  const faults = [];
  const all = (selector) => [...document.querySelectorAll(`article :is(${selector})`)];
  const opening = (element) => element.innerText.trim().slice(0, 40);
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");

  for (const frame of all(".qv-table, .qv-figure, .pst-scrollable-table-container")) {
    const scrolls = frame.scrollWidth > frame.clientWidth + 1;
    const cue = getComputedStyle(frame.firstElementChild, "::before");
    const isCued = cue.content.includes("Scroll") && parseFloat(cue.paddingBottom) > 10;
    if (scrolls !== isCued) faults.push(`scrolls is ${scrolls} and its cue ${isCued}: ${opening(frame)}`);
  }
  for (const table of all("table")) {
    const second = table.rows[0].cells[1];
    if (second && second.getBoundingClientRect().right > innerWidth) {
      faults.push(`the second column is off the screen: ${opening(table)}`);
    }
  }
  for (const image of all("img")) {
    const pixelsPerInch = (image.getBoundingClientRect().width * fileDpi) / image.naturalWidth;
    if (!((10 * pixelsPerInch) / 72 >= 8.4)) faults.push(`10-point text is too small in: ${image.alt}`);
    if (/^(Figure)?$|\.png|_images/.test(image.alt)) faults.push(`no real alt text: ${image.alt}`);
  }
  return faults;
}
