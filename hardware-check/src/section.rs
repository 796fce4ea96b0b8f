//! One check's results: a table, and whatever contradicted the model.

use std::fmt::{self, Display};

/// Enough to see a pattern; the kept data has them all.
const DISAGREEMENTS_SHOWN: usize = 10;

pub struct Section {
    title: &'static str,
    /// The first row is the header.
    rows: Vec<Vec<String>>,
    disagreements: Vec<String>,
}

impl Section {
    pub fn new(title: &'static str, header: &[&str]) -> Self {
        let header = header.iter().map(ToString::to_string).collect();
        Self { title, rows: vec![header], disagreements: Vec::new() }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        assert_eq!(cells.len(), self.rows[0].len(), "a row has a cell for each column");
        self.rows.push(cells.iter().map(ToString::to_string).collect());
    }

    pub fn disagree(&mut self, description: String) {
        self.disagreements.push(description);
    }

    pub fn disagreements(&self) -> usize {
        self.disagreements.len()
    }
}

impl Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title)?;
        let width =
            |column: usize| self.rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        for row in &self.rows {
            for (column, cell) in row.iter().enumerate() {
                match column {
                    0 => write!(f, "  {cell:<0$}", width(column))?,
                    _ => write!(f, "  {cell:>0$}", width(column))?,
                }
            }
            writeln!(f)?;
        }
        for disagreement in self.disagreements.iter().take(DISAGREEMENTS_SHOWN) {
            writeln!(f, "  DISAGREES: {disagreement}")?;
        }
        match self.disagreements.len().saturating_sub(DISAGREEMENTS_SHOWN) {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up() {
        let mut section = Section::new("Title", &["name", "n"]);
        section.row(&[&"a", &100]);
        section.disagree("why".into());
        assert_eq!(section.to_string(), "Title\n  name    n\n  a     100\n  DISAGREES: why\n");
    }
}
