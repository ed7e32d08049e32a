// Unpacks what payload.py packed, draws the charts, and saves and prints them.

async function unzip(element) {
  const text = atob(element.textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const { readable, writable } = new DecompressionStream("gzip");
  const writer = writable.getWriter();
  writer.write(bytes);
  writer.close();
  // Read piece by piece: through a Response, headless Chromium's screenshots can hang.
  const [reader, parts] = [readable.getReader(), []];
  for (let part; (part = (await reader.read()).value); ) parts.push(part);
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let filled = 0;
  for (const part of parts) {
    whole.set(part, filled);
    filled += part.length;
  }
  return whole;
}

async function unpack(element) {
  const bytes = await unzip(element);
  let at = bytes.indexOf(10);
  const chart = { about: {}, ...JSON.parse(new TextDecoder().decode(bytes.subarray(0, at++))) };
  for (const column of chart.columns) {
    const isNew = bytes.subarray(at, (at += Math.ceil(chart.rows / 8)));
    const ordered = new Uint8Array(8 * column.changes);
    for (let byte = 0; byte < 8; byte++) {
      for (let i = byte; i < ordered.length; i += 8) ordered[i] = bytes[at++];
    }
    const changes = new Float64Array(ordered.buffer);
    const values = (column.values = new Float64Array(chart.rows));
    for (let row = 0, change = -1; row < values.length; row++) {
      values[row] = changes[(change += (isNew[row >> 3] >> (row & 7)) & 1)];
    }
  }
  return chart;
}

// The rule of `text_cell` in formats/tables.py: no spreadsheet may run a name as a formula.
function textCell(text) {
  if (/^'*[=+\-@\t\r]/.test(text)) text = "'" + text;
  return /[,"\n\r]/.test(text) ? '"' + text.replaceAll('"', '""') + '"' : text;
}

function asCsv({ columns: own, rows, about }) {
  const values = new Float64Array(rows);
  const fixed = Object.entries(about).map(([name, text]) => ({ name, texts: [text], values }));
  const columns = [...fixed, ...own];
  const cells = columns.map((column) => column.texts?.map(textCell));
  const lines = [columns.map((column) => textCell(column.name)).join(",")];
  for (let row = 0; row < rows; row++) {
    const cell = ({ values }, i) =>
      Number.isNaN(values[row]) ? "" : (cells[i]?.[values[row]] ?? values[row]);
    lines.push(columns.map(cell).join(","));
  }
  return lines.join("\n") + "\n";
}

async function asSvg(plot, timeline) {
  const size = { width: plot.clientWidth, height: plot.clientHeight };
  const svg = await Plotly.toImage(plot, { format: "svg", imageDataOnly: true, ...size });
  return timeline ? svg.replace(/<svg[^>]*>/, (opening) => opening + timeline.asSvg()) : svg;
}

// Puts two lines above the picture, so that the file says by itself what it shows.
function titled(text, title, subtitle) {
  const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const [width, height] = ["width", "height"].map((side) => +svg.getAttribute(side));
  const add = (tag, attributes, content = "") => {
    const element = svg.ownerDocument.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = content.replace(/[\0-\x1f]/g, " ");
    svg.prepend(element);
  };
  const font = { x: 10, fill: "#24292f", "font-family": "Helvetica, Arial, sans-serif" };
  const size = (most, line) => Math.min(most, (1.8 * (width - 20)) / line.length);
  add("text", { ...font, y: -6, "font-size": size(12, subtitle) }, subtitle);
  add("text", { ...font, y: -24, "font-size": size(15, title), "font-weight": "bold" }, title);
  add("rect", { y: -44, width, height: height + 44, fill: "white" });
  add("title", {}, `${title}. ${subtitle}`);
  svg.setAttribute("height", height + 44);
  svg.setAttribute("viewBox", `0 -44 ${width} ${height + 44}`);
  return new XMLSerializer().serializeToString(svg);
}

function save(title, kind, text) {
  const link = document.createElement("a");
  const name = title.toLowerCase().match(/[\p{L}\p{N}]+/gu)?.join("-").slice(0, 120) ?? "chart";
  link.download = `${name}.${kind}`;
  link.href = URL.createObjectURL(
    new Blob([text], { type: kind === "svg" ? "image/svg+xml" : "text/csv" }),
  );
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

const clocks = new Map();
const drawn = [];

function zoomTogether(plot, clock) {
  if (!clocks.has(clock)) clocks.set(clock, []);
  clocks.get(clock).push(plot);
  plot.on("plotly_relayout", () => {
    const range = plot.layout.xaxis.range;
    for (const other of clocks.get(clock)) {
      if (String(other.layout.xaxis.range) === String(range)) continue;
      // `update` sends no relayout event, which would come back here.
      Plotly.update(other, {}, { "xaxis.range": [...range] });
    }
  });
}

async function draw(figure) {
  const chart = await unpack(figure.querySelector("script"));
  const plot = figure.querySelector(".plot");
  delete chart.layout.height;
  await Plotly.newPlot(plot, chart.data, chart.layout, {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]],
    doubleClick: "reset",
    showTips: false,
  });
  const timeline = chart.timeline && new Timeline(plot, chart);
  if (figure.dataset.clock) zoomTogether(plot, figure.dataset.clock);
  drawn.push({ plot, timeline });
  const title = figure.querySelector("h3").textContent;
  const unsaid = Object.entries(chart.about).filter(([, text]) => !title.includes(text));
  const name = [title, ...unsaid.map(([, text]) => text)].join(" ");
  const subtitle = [...unsaid.map((pair) => pair.join(": ")), document.title].join(". ");
  const contents = {
    svg: async () => titled(await asSvg(plot, timeline), title, subtitle),
    csv: async () => asCsv(chart),
  };
  for (const button of figure.querySelectorAll("[data-save]")) {
    const kind = button.dataset.save;
    button.onclick = async () => save(name, kind, await contents[kind]());
  }
  const whole = figure.querySelector("[data-whole]");
  if (whole) whole.onclick = () => Plotly.relayout(plot, { "xaxis.range": [...timeline.whole] });
}

function addMenu() {
  const headings = [...document.querySelectorAll("h2")];
  if (headings.length < 3) return;
  const menu = document.createElement("nav");
  headings.forEach((heading, index) => {
    heading.id = `part-${index + 1}`;
    const link = { href: `#${heading.id}`, textContent: heading.textContent };
    menu.append(Object.assign(document.createElement("a"), link));
  });
  document.querySelector("main").before(menu);
}

// Plotly draws for a width in pixels. So the page takes its width in print, and all is drawn anew.
addEventListener("beforeprint", () => {
  document.body.classList.add("printing");
  for (const table of document.querySelectorAll("table")) {
    table.style.zoom = Math.min(1, table.parentElement.clientWidth / table.offsetWidth);
  }
  for (const { plot, timeline } of drawn) {
    const { clientWidth: width, clientHeight: height } = plot.parentElement;
    Plotly.update(plot, {}, { width, height });
    timeline?.paint(2);
  }
});

addEventListener("afterprint", () => {
  document.body.classList.remove("printing");
  for (const table of document.querySelectorAll("table")) table.style.zoom = "";
  for (const { plot } of drawn) Plotly.update(plot, {}, { width: null, height: null });
});

(async () => {
  addMenu();
  const library = document.createElement("script");
  library.textContent = new TextDecoder().decode(await unzip(document.getElementById("plotly")));
  document.head.append(library);
  for (const figure of document.querySelectorAll("figure")) {
    await draw(figure).catch(reportError);
    await new Promise((resume) => setTimeout(resume)); // lets the reader scroll meanwhile
  }
  document.body.dataset.drawn = "true";
})();
