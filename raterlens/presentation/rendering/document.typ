// Renders the blocks of blocks.py. Every string comes from JSON data and is never evaluated as markup.
#let (text-colour, muted, grid-colour) = (rgb("#1c2733"), rgb("#566370"), rgb("#dfe4e9"))
#let (accent, tint, background, warning-colour) = (rgb("#0b5f94"), rgb("#b5d8ef"), rgb("#f1f5f8"), rgb("#a85c00"))
#let badge-colours = (info: accent, good: rgb("#12634a"), warn: warning-colour, bad: rgb("#a4262c"))
#let draw-small(body) = text(size: 8pt, fill: muted, weight: "regular", body)

// Allow line breaks inside words that would otherwise overflow a table cell, the title or a paragraph.
#let break-words(pattern, name) = if pattern not in name { name } else {
  show pattern: word => word.text.clusters().map(box).join()
  name
}
#let (break-long-words, break-title-words, break-prose-words) = (26, 36, 64).map(
  length => break-words.with(regex("[^\\s-]{" + str(length) + ",}")),
)

#let draw-centred(x, y, body) = place(top + left, dx: x - 30pt, dy: y - 10pt, box(width: 60pt, height: 20pt, align(center + horizon, body)))
#let draw-dot(x, y) = place(top + left, dx: x - 1.7pt, dy: y - 1.7pt, circle(radius: 1.7pt, fill: text-colour))
#let draw-ring(x, y, radius: 3.6pt) = place(top + left, dx: x - radius, dy: y - radius, circle(radius: radius, stroke: 0.9pt + text-colour))
#let draw-ring-range(x, y, width, height) = place(top + left, dx: x, dy: y, rect(width: width, height: height, radius: 1.5pt, stroke: 0.9pt + text-colour))
#let draw-segment(start, end, stroke) = place(top + left, line(start: start, end: end, stroke: stroke))
// The bar is thicker than the dot, so that a short interval stays visible.
#let interval-stroke = (paint: rgb("#5b96bd"), thickness: 6.5pt)
#let rule-stroke = (paint: warning-colour, thickness: 1pt, dash: (2pt, 1.5pt))

#let draw-mark(cell, ticks) = box(width: 100%, height: 7pt, {
  // One curve for all grid lines is laid out faster than a line per tick.
  let get-grid-line(tick) = (curve.move((tick.position * 100%, -4.5pt)), curve.line((tick.position * 100%, 11.5pt)))
  place(top + left, curve(stroke: 0.4pt + grid-colour, ..ticks.map(get-grid-line).flatten()))
  if cell.rule != none { draw-segment((cell.rule * 100%, -4.5pt), (cell.rule * 100%, 11.5pt), rule-stroke) }
  // With both marks, the ring is drawn below the bar, which it would otherwise cover.
  let (bar-y, ring-y) = if none in (cell.dot, cell.ring) { (3.5pt, 3.5pt) } else { (0.5pt, 7.5pt) }
  if cell.dot != none {
    draw-segment((cell.start * 100%, bar-y), (cell.end * 100%, bar-y), interval-stroke)
    draw-dot(cell.dot * 100%, bar-y)
  }
  if cell.ring_end != none { draw-ring-range(cell.ring * 100%, ring-y - 2.2pt, (cell.ring_end - cell.ring) * 100%, 4.4pt) }
  else if cell.ring != none { draw-ring(cell.ring * 100%, ring-y, radius: 2.2pt) }
})

#let draw-cell(cell, column, column-count, is-dense) = if cell.kind == "label" {
  let body = if column.content_type in ("text", "prose") { break-long-words(cell.text) } else { cell.text }
  if cell.is_strong { body = text(weight: "bold", body) }
  for badge in cell.badges { body += if cell.text != "" { " " } + box(text(size: 8pt, weight: if badge.tone == "plain" and cell.aside == "" { "regular" } else { "bold" }, fill: badge-colours.at(badge.tone, default: muted), badge.text)) }
  let is-below = (cell.text != "" or cell.badges != ()) and (is-dense or column.content_type in ("text", "phrase", "estimate", "prose"))
  if cell.aside != "" { body += if is-below { linebreak() } else { " " } + draw-small(break-long-words(cell.aside)) }
  if column.content_type == "prose" { text(fill: muted, body) }
  else if column.content_type == "phrase" { text(size: 8.2pt, body) } else { body }
} else if cell.kind == "remark" {
  table.cell(colspan: column-count, align: left + horizon, text(fill: muted, style: "italic", cell.text))
} else if cell.kind == "group" {
  // A subheader is repeated on a new page, and is never the last row of a page.
  table.header(level: 2, table.cell(colspan: column-count, inset: (left: 0pt, top: 8pt, bottom: 3.5pt), {
    text(fill: accent, weight: "bold", break-long-words(cell.text))
    if cell.aside != "" { h(1em) + draw-small(cell.aside) }
  }))
} else if cell.kind == "interval" {
  draw-mark(cell, column.ticks)
} else {
  box(width: 100%, fill: background, align(left, rect(width: cell.share * 100%, height: 7pt, fill: accent)))
}

// One cell for all bins of a row, with one shape, is laid out faster than a cell per bin.
#let draw-histogram(bins, width) = table.cell(colspan: bins.len(), align: left + bottom, {
  let get-corners((index, bin)) = {
    let (start, end, height) = (index * width + 0.7pt, (index + 1) * width - 0.7pt, bin.share * 14.5pt)
    ((start, 14.5pt), (start, 14.5pt - height), (end, 14.5pt - height), (end, 14.5pt))
  }
  place(bottom + left, dy: 4.3pt, polygon(fill: tint, ..bins.enumerate().map(get-corners).join()))
  // Each count is centred by spacing that allows for its digits, which is cheaper than a box around it.
  let digit-width = 4.45pt
  text(size: 8pt, for bin in bins {
    let gap = h(calc.max(width - bin.text.clusters().len() * digit-width, 1pt) / 1pt * 1fr)
    gap + bin.text + gap
  })
})

#let draw-table(block) = {
  let columns = block.columns
  let bin-count = columns.filter(column => column.content_type == "histogram").len()
  // With two or more intervals in a row, they go below their numbers to leave width for the row header.
  let is-dense = block.rows.any(row => row.slice(1).filter(cell => cell.at("aside", default: "") != "").len() > 1)
  let has-estimates = columns.any(column => column.content_type == "estimate")
  let get-width(column) = (
    text: auto, prose: 1fr, number: auto, count: 48pt, estimate: 63pt, range: 68pt,
    phrase: if has-estimates { 90pt } else { 100pt }, chart: if has-estimates { 88pt } else { 105pt },
    histogram: calc.clamp(bin-count * 34, 170, 230) * 1pt / calc.max(bin-count, 1),
  ).at(column.content_type)
  let widths = columns.map(get-width)
  // With up to three columns the chart is widened. The row header takes the remaining width.
  if columns.last().content_type == "chart" and columns.len() <= 3 { widths.last() = if columns.len() == 2 { 78% } else { 50% } }
  let is-header-long(row) = row.first().at("text", default: "").len() + row.first().at("aside", default: "").len() > 60
  if columns.all(column => column.content_type != "prose") or block.rows.any(is-header-long) { widths.first() = 1fr }
  let draw-end-labels(column) = if column.left_label + column.right_label != "" {
    // The label box may be wider than a histogram column, so that its word is never broken.
    box(width: 100%, height: 6pt, for (side, label) in ((left, column.left_label), (right, column.right_label)) {
      place(side, box(width: 60pt, align(side, draw-small(label))))
    })
    linebreak()
  }
  let draw-header(column) = table.cell(align: bottom, draw-end-labels(column) + if column.content_type == "chart" {
    box(width: 100%, height: 6pt, for tick in column.ticks { place(center + horizon, dx: tick.position * 100% - 50%, draw-small(tick.text)) })
  } else if column.content_type in ("count", "estimate") {
    draw-small(text(hyphenate: column.title.split().any(word => word.len() > 11), column.title))
  } else { draw-small(column.title) })
  let draw-row(row) = {
    let index = 0
    for cell in row {
      let count = cell.at("column_count", default: 1)
      if count == none or cell.kind == "group" { count = columns.len() - index }
      if cell.kind != "histogram" { (draw-cell(cell, columns.at(index), count, is-dense),) }
      else if columns.at(index - 1).content_type != "histogram" { (draw-histogram(row.filter(cell => cell.kind == "histogram"), widths.at(index)),) }
      index += count
    }
  }
  set text(size: 9pt)
  set par(leading: 0.4em)
  set table.cell(breakable: false)
  table(
    columns: widths,
    align: columns.map(column => horizon + (number: right, count: right, estimate: right, range: right, histogram: center).at(column.content_type, default: left)),
    // An array is cheaper than a function, which would be called for every cell.
    inset: range(columns.len()).map(x => (
      y: 4.5pt,
      left: if x == 0 or columns.at(x).content_type == "histogram" { 0pt } else if "chart" in (columns.at(x).content_type, columns.at(x - 1).content_type) { 10pt } else { 5pt },
      right: if columns.at(x).content_type == "histogram" { 0pt } else { 5pt },
    )),
    stroke: ((bottom: 0.5pt + grid-colour),),
    ..if columns.any(column => column.title != "" or column.ticks != ()) { (table.header(..columns.map(draw-header)),) },
    ..block.rows.map(draw-row).flatten(),
  )
}

#let draw-line-chart(chart) = block(inset: (left: 18pt, top: 14pt, bottom: 25pt), breakable: false, sticky: true, box(width: 100%, height: 72pt, {
  let locate(point, position) = (point.x * 100%, (1 - position) * 100%)
  for tick in chart.y_ticks {
    let y = (1 - tick.position) * 100%
    draw-segment((0%, y), (100%, y), 0.4pt + grid-colour)
    draw-centred(-11pt, y, draw-small(tick.text))
  }
  place(top + left, dx: -18pt, dy: -14pt, draw-small(chart.top_label))
  place(top + left, dx: -18pt, dy: 100% + 7pt, draw-small(chart.bottom_label))
  for tick in chart.x_ticks { draw-centred(tick.position * 100%, 100% + 19pt, draw-small(tick.text)) }
  for (before, after) in chart.points.windows(2) {
    if none not in (before.mark.dot, after.mark.dot) {
      draw-segment(locate(before, before.mark.dot), locate(after, after.mark.dot), 0.8pt + accent)
    }
  }
  for point in chart.points {
    if point.mark.dot != none {
      draw-segment(locate(point, point.mark.start), locate(point, point.mark.end), interval-stroke)
      draw-dot(..locate(point, point.mark.dot))
    }
    if point.mark.ring_end != none {
      let (x, y) = locate(point, point.mark.ring_end)
      draw-ring-range(x - 3.6pt, y, 7.2pt, (point.mark.ring_end - point.mark.ring) * 100%)
    } else if point.mark.ring != none { draw-ring(..locate(point, point.mark.ring)) }
  }
}))

#let draw-chart-grid(charts) = grid(
  columns: (1fr,) * calc.min(charts.len(), 2), column-gutter: 20pt, row-gutter: 10pt, align: bottom,
  ..charts.map(chart => grid.cell(breakable: false, stack(spacing: 6pt, strong(break-long-words(chart.title)), draw-line-chart(chart)))),
)

#let draw-definitions(entries) = grid(
  columns: (104pt, 1fr), column-gutter: 8pt, row-gutter: 0.95em,
  ..entries.map(entry => (strong(entry.name), break-prose-words(entry.text))).flatten(),
)

#let draw-figures(figures) = grid(
  columns: figures.map(key-figure => if key-figure.is_text { 1.35fr } else { 1fr }),
  column-gutter: 6pt, fill: background, inset: 9pt,
  ..figures.map(key-figure => stack(
    spacing: 6pt,
    draw-small(key-figure.label),
    box(height: 16pt, align(horizon, text(size: if key-figure.is_text { 13pt } else { 21pt }, weight: "bold", key-figure.value))),
    draw-small(key-figure.note),
  )),
)

#let draw-paragraph(paragraph) = (
  plain: par,
  lead: body => block(sticky: true, above: 1.25em, below: 0.55em, strong(body)),
  hint: body => block(above: 0.75em, draw-small(body)),
  caption: body => block(sticky: true, above: 1.1em, below: 0.3em, draw-small(body)),
  notice: body => block(width: 100%, inset: 8pt, fill: rgb("#fdf1d8"), stroke: (left: 2pt + warning-colour), body),
).at(paragraph.tone)(break-prose-words(paragraph.text))

#let draw-section(section) = {
  heading(section.heading)
  for block in section.blocks {
    if block.kind == "paragraph" { draw-paragraph(block) }
    else if block.kind == "bullets" { list(spacing: 0.7em, ..block.entries.map(break-prose-words)) }
    else if block.kind == "definitions" { draw-definitions(block.entries) }
    else if block.kind == "charts" { draw-chart-grid(block.charts) }
    else if block.kind == "figures" { draw-figures(block.figures) }
    else if block.kind == "table" { draw-table(block) }
    else { draw-line-chart(block) }
  }
}

// A short section is unbreakable. Its line count is estimated, since measuring costs as much as the layout.
#let estimate-line-count(block) = if block.kind == "table" {
  block.rows.map(row => 1 + row.map(cell => cell.at("text", default: "").len()).sum() / 60).sum(default: 0)
} else if block.kind == "bullets" {
  block.entries.map(entry => 1 + entry.len() / 100 + entry.matches("\n").len()).sum(default: 0)
} else if block.kind == "definitions" {
  block.entries.map(entry => 1 + entry.text.len() / 80).sum(default: 0)
} else if block.kind == "charts" {
  4 * block.charts.len()
} else { 2 + block.at("text", default: "").len() / 100 }

// `logo` is the bytes of an image, or none.
#let draw-document(data, logo) = {
  set document(title: data.title)
  set text(
    font: ("Liberation Sans", "Arial", "Helvetica", "Noto Sans", "DejaVu Sans", "Libertinus Serif"),
    size: 9.5pt, fill: text-colour, lang: data.language,
  )
  set par(leading: 0.55em, spacing: 0.9em)
  set page(paper: "a4", margin: (x: 19mm, top: 14mm, bottom: 18mm), footer: context draw-small(
    data.footer + h(2em) + h(1fr) + box(counter(page).display("1 / 1", both: true)),
  ))
  show heading: set text(size: 11.5pt, fill: accent)
  show heading: set block(above: 1.55em, below: 0.75em)

  grid(
    columns: (1fr, auto), column-gutter: 16pt, align: (left + bottom, right + top),
    stack(
      spacing: 8pt,
      ..if data.institution != "" { (text(fill: accent, weight: "bold", data.institution),) },
      text(size: 19pt, weight: "bold", break-title-words(data.title)),
      text(fill: muted, break-prose-words(data.subtitle)),
    ),
    if logo != none { box(width: 48mm, align(right, image(logo, height: 14mm, fit: "contain", alt: data.institution))) },
  )
  line(length: 100%, stroke: 1pt + accent)

  for section in data.sections {
    let is-long = section.blocks.map(estimate-line-count).sum(default: 0) > 18
    block(width: 100%, above: 1.5em, breakable: is-long, draw-section(section))
  }
}
