//! Builds statements from tokens, a line at a time.

use anyhow::{Context, Result, bail, ensure};

use crate::lexer::{self, Token};

/// From the loosest to the tightest. `!` stands between `&&` and the comparisons.
const LEVELS: [&[&str]; 5] =
    [&["||"], &["&&"], &["<", "<=", "==", "!=", ">=", ">"], &["+", "-"], &["*", "/", "%"]];
const COMPARISON_LEVEL: usize = 2;
const SUM_LEVEL: usize = 3;

pub enum Item {
    Line(Statement),
    Function(String, Function),
    Quit,
}

pub struct Function {
    /// An array's name ends in `[]`.
    pub parameters: Vec<String>,
    pub locals: Vec<String>,
    pub is_void: bool,
    pub body: Statement,
}

pub enum Statement {
    /// An expression alone, whose value is printed unless it is an assignment.
    Expr(Expr),
    Text(Vec<u8>),
    Print(Expr),
    Block(Vec<Statement>),
    If(Expr, Box<Statement>, Option<Box<Statement>>),
    Loop {
        start: Option<Expr>,
        condition: Option<Expr>,
        step: Option<Expr>,
        body: Box<Statement>,
    },
    Return(Option<Expr>),
    Break,
    Continue,
    Halt,
}

pub enum Expr {
    /// It is read when it is used, in the base that holds then.
    Number(String),
    Place(Place),
    /// A whole array as an argument.
    Array(String),
    Group(Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Binary(Box<Expr>, &'static str, Box<Expr>),
    /// The operator is empty for `=`.
    Assign(Place, &'static str, Box<Expr>),
    Step {
        place: Place,
        by: i32,
        yields_old: bool,
    },
    Call(String, Vec<Expr>),
}

/// A variable, or an element of an array.
pub struct Place {
    pub name: String,
    pub index: Option<Box<Expr>>,
}

pub struct Parser {
    tokens: Vec<Token>,
    at: usize,
}

impl Parser {
    pub fn new(source: &[u8]) -> Self {
        Self { tokens: lexer::tokens(source), at: 0 }
    }

    /// After an error, the rest of its line is skipped.
    pub fn item(&mut self) -> Option<Result<Item>> {
        self.skip_lines();
        if *self.peek() == Token::End {
            return None;
        }
        let item = self.try_item().with_context(|| {
            let before = self.tokens.iter().take(self.at);
            format!("line {}", 1 + before.filter(|token| **token == Token::Symbol("\n")).count())
        });
        if item.is_err() && self.is("quit") {
            return Some(Ok(Item::Quit));
        }
        while item.is_err() && !self.is_at_line_end() {
            self.at += 1;
        }
        Some(item)
    }

    fn try_item(&mut self) -> Result<Item> {
        if self.eat("define") {
            return self.function();
        }
        let mut statements = Vec::new();
        loop {
            while self.eat(";") {}
            if self.is_at_line_end() || (!statements.is_empty() && (self.is("quit") || self.is("define"))) {
                return Ok(Item::Line(Statement::Block(statements)));
            }
            statements.push(self.statement()?);
            ensure!(self.is(";") || self.is_at_line_end(), "syntax error");
        }
    }

    fn function(&mut self) -> Result<Item> {
        let first = self.name()?;
        let is_void = first == "void" && !self.is("(");
        let name = if is_void { self.name()? } else { first };
        self.expect("(")?;
        let parameters = if self.is(")") { Vec::new() } else { self.declarations()? };
        self.expect(")")?;
        self.skip_lines();
        self.expect("{")?;
        self.skip_lines();
        let locals = if self.eat("auto") { self.declarations()? } else { Vec::new() };
        Ok(Item::Function(name, Function { parameters, locals, is_void, body: self.block()? }))
    }

    fn declarations(&mut self) -> Result<Vec<String>> {
        self.list(|parser| {
            let name = parser.name()?;
            if parser.eat("[") { parser.expect("]").map(|()| name + "[]") } else { Ok(name) }
        })
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads through the closing brace.
    fn block(&mut self) -> Result<Statement> {
        let mut statements = Vec::new();
        loop {
            while self.eat(";") || self.eat("\n") {}
            if self.eat("}") {
                return Ok(Statement::Block(statements));
            }
            statements.push(self.statement()?);
            ensure!(self.is_at_statement_end(), "syntax error");
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        Ok(if let Some(text) = self.text() {
            Statement::Text(text)
        } else if self.eat("{") {
            self.block()?
        } else if self.eat("print") {
            Statement::Block(self.list(|parser| match parser.text() {
                Some(text) => Ok(Statement::Text(unescape(&text))),
                None => parser.expression().map(Statement::Print),
            })?)
        } else if self.eat("if") {
            self.expect("(")?;
            let (condition, then) = (self.clause(")")?.context("syntax error")?, self.body()?);
            Statement::If(condition, then, if self.eat("else") { Some(self.body()?) } else { None })
        } else if self.eat("while") {
            self.expect("(")?;
            let condition = Some(self.clause(")")?.context("syntax error")?);
            Statement::Loop { start: None, condition, step: None, body: self.body()? }
        } else if self.eat("for") {
            self.expect("(")?;
            let (start, condition, step) = (self.clause(";")?, self.clause(";")?, self.clause(")")?);
            Statement::Loop { start, condition, step, body: self.body()? }
        } else if self.eat("return") {
            Statement::Return(if self.is_at_statement_end() || self.is("else") {
                None
            } else {
                Some(self.expression()?)
            })
        } else if self.eat("break") {
            Statement::Break
        } else if self.eat("continue") {
            Statement::Continue
        } else if self.eat("halt") {
            Statement::Halt
        } else {
            Statement::Expr(self.expression()?)
        })
    }

    fn body(&mut self) -> Result<Box<Statement>> {
        self.skip_lines();
        self.statement().map(Box::new)
    }

    /// An expression that may be left out, and the symbol after it.
    fn clause(&mut self, end: &str) -> Result<Option<Expr>> {
        let expr = if self.is(end) { None } else { Some(self.expression()?) };
        self.expect(end)?;
        Ok(expr)
    }

    fn expression(&mut self) -> Result<Expr> {
        self.binary(0)
    }

    fn binary(&mut self, level: usize) -> Result<Expr> {
        let Some(operators) = LEVELS.get(level) else { return self.power() };
        let mut left = self.binary(level + 1)?;
        while let Some(operator) = self.eat_any(operators) {
            left = Expr::Binary(Box::new(left), operator, Box::new(self.binary(level + 1)?));
        }
        Ok(left)
    }

    fn power(&mut self) -> Result<Expr> {
        let base = self.unary()?;
        Ok(if self.eat("^") { Expr::Binary(Box::new(base), "^", Box::new(self.power()?)) } else { base })
    }

    fn unary(&mut self) -> Result<Expr> {
        let step = |symbol: &str| if symbol == "++" { 1 } else { -1 };
        if let Token::Number(text) = self.peek().clone() {
            self.at += 1;
            return Ok(Expr::Number(text));
        }
        match self.eat_any(&["-", "!", "(", "++", "--"]) {
            Some("-") => return Ok(Expr::Negate(Box::new(self.unary()?))),
            Some("!") => return Ok(Expr::Not(Box::new(self.binary(COMPARISON_LEVEL)?))),
            Some("(") => return Ok(Expr::Group(Box::new(self.clause(")")?.context("syntax error")?))),
            Some(symbol) => {
                let name = self.name()?;
                let Expr::Place(place) = self.place(name)? else { bail!("syntax error") };
                return Ok(Expr::Step { place, by: step(symbol), yields_old: false });
            }
            None => {}
        }
        let name = self.name()?;
        if self.eat("(") {
            let arguments = if self.is(")") { Vec::new() } else { self.list(Self::expression)? };
            self.expect(")")?;
            return Ok(Expr::Call(name, arguments));
        }
        let place = match self.place(name)? {
            Expr::Place(place) => place,
            array => return Ok(array),
        };
        Ok(if let Some(symbol) = self.eat_any(&["++", "--"]) {
            Expr::Step { place, by: step(symbol), yields_old: true }
        } else if let Some(symbol) = self.eat_any(&["=", "+=", "-=", "*=", "/=", "%=", "^="]) {
            Expr::Assign(place, symbol.trim_end_matches('='), Box::new(self.binary(SUM_LEVEL)?))
        } else {
            Expr::Place(place)
        })
    }

    fn place(&mut self, name: String) -> Result<Expr> {
        if !self.eat("[") {
            return Ok(Expr::Place(Place { name, index: None }));
        }
        Ok(match self.clause("]")? {
            Some(index) => Expr::Place(Place { name: name + "[]", index: Some(Box::new(index)) }),
            None => Expr::Array(name + "[]"),
        })
    }

    fn name(&mut self) -> Result<String> {
        let Token::Name(name) = self.peek().clone() else { bail!("syntax error") };
        self.at += 1;
        Ok(name)
    }

    fn text(&mut self) -> Option<Vec<u8>> {
        let Token::Text(text) = self.peek().clone() else { return None };
        self.at += 1;
        Some(text)
    }

    fn peek(&self) -> &Token {
        self.tokens.get(self.at).unwrap_or(&Token::End)
    }

    fn is(&self, symbol: &str) -> bool {
        matches!(self.peek(), Token::Symbol(found) if *found == symbol)
    }

    fn is_at_line_end(&self) -> bool {
        matches!(self.peek(), Token::Symbol("\n") | Token::End)
    }

    fn is_at_statement_end(&self) -> bool {
        self.is_at_line_end() || self.is(";") || self.is("}")
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.is(symbol);
        self.at += usize::from(found);
        found
    }

    fn eat_any(&mut self, symbols: &[&'static str]) -> Option<&'static str> {
        symbols.iter().copied().find(|symbol| self.eat(symbol))
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        ensure!(self.eat(symbol), "syntax error");
        Ok(())
    }

    fn skip_lines(&mut self) {
        while self.eat("\n") {}
    }
}

fn unescape(text: &[u8]) -> Vec<u8> {
    let (mut bytes, mut unescaped) = (text.iter().copied(), Vec::new());
    while let Some(byte) = bytes.next() {
        let known = |letter: u8| {
            Some(b"\x07\x08\x0c\n\"\r\t\\"[b"abfnqrt\\".iter().position(|known| *known == letter)?])
        };
        unescaped.extend(if byte == b'\\' { bytes.next().and_then(known) } else { Some(byte) });
    }
    unescaped
}
