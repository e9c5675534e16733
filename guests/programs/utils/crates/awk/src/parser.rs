//! Builds a program from its tokens.

use std::cmp::Ordering;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use crate::ast::{
    Arithmetic, Comparison, Expr, Function, Program, Redirect, Rule, SPECIAL_NAMES, Statement,
    UNSUPPORTED_NAMES,
};
use crate::builtins::Builtin;
use crate::lexer::{self, Token};
use crate::regexes::Pattern;
use crate::value::Value;

const ASSIGNMENTS: [(&str, Option<Arithmetic>); 8] = [
    ("=", None),
    ("+=", Some(Arithmetic::Add)),
    ("-=", Some(Arithmetic::Subtract)),
    ("*=", Some(Arithmetic::Multiply)),
    ("/=", Some(Arithmetic::Divide)),
    ("%=", Some(Arithmetic::Remainder)),
    ("^=", Some(Arithmetic::Power)),
    ("**=", Some(Arithmetic::Power)),
];
const COMPARISONS: [(&str, Comparison); 6] = [
    ("<", Ordering::is_lt),
    ("<=", Ordering::is_le),
    ("==", Ordering::is_eq),
    ("!=", Ordering::is_ne),
    (">=", Ordering::is_ge),
    (">", Ordering::is_gt),
];
const SUMS: [(&str, Arithmetic); 2] = [("+", Arithmetic::Add), ("-", Arithmetic::Subtract)];
const PRODUCTS: [(&str, Arithmetic); 3] =
    [("*", Arithmetic::Multiply), ("/", Arithmetic::Divide), ("%", Arithmetic::Remainder)];
const STEPS: [(&str, f64); 2] = [("++", 1.0), ("--", -1.0)];
const REDIRECTS: [(&str, Redirect); 3] =
    [(">", Redirect::File), (">>", Redirect::Append), ("|", Redirect::Command)];

pub fn parse(source: &[u8]) -> Result<Program> {
    let globals = SPECIAL_NAMES.split(' ').map(str::to_owned).collect();
    let mut parser = Parser { tokens: lexer::tokens(source)?, globals, ..Parser::default() };
    let mut program = parser.program().with_context(|| {
        let (before, after) = source.split_at(parser.tokens[parser.at].1);
        let near: String =
            String::from_utf8_lossy(after).chars().take_while(|c| *c != '\n').take(20).collect();
        format!("line {}, before '{near}'", before.split(|byte| *byte == b'\n').count())
    })?;
    program.functions.resize_with(parser.functions.len(), || None);
    for (name, function) in parser.functions.iter().zip(&program.functions) {
        ensure!(function.is_some(), "function {name} never defined");
        ensure!(!parser.globals.contains(name), "{name} is a function, and is used as a variable");
    }
    program.globals = parser.globals.into_iter().collect();
    Ok(program)
}

#[derive(Default)]
struct Parser {
    tokens: Vec<(Token, usize)>,
    at: usize,
    globals: IndexSet<String>,
    functions: IndexSet<String>,
    /// The parameters of the function that is being read.
    locals: Option<Vec<String>>,
    loop_depth: usize,
    /// In the arguments of `print`, `>` and `|` redirect.
    in_print: bool,
}

impl Parser {
    fn program(&mut self) -> Result<Program> {
        let mut program = Program::default();
        loop {
            self.skip_terminators();
            if *self.peek(0) == Token::End {
                return Ok(program);
            } else if self.eat("BEGIN") {
                program.begin.push(self.block()?);
            } else if self.eat("END") {
                program.end.push(self.block()?);
            } else if self.eat("function") || self.eat("func") {
                let name = self.name()?;
                ensure!(Builtin::find(&name).is_none(), "{name} is a built-in function");
                let index = self.functions.insert_full(name).0;
                let function = self.function()?;
                program.functions.resize_with(self.functions.len(), || None);
                ensure!(
                    program.functions[index].replace(function).is_none(),
                    "the function is defined twice"
                );
            } else {
                let first = if self.is("{") { None } else { Some(self.expression()?) };
                let last = if self.eat(",") { Some(self.expression()?) } else { None };
                let action = if self.is("{") {
                    self.block()?
                } else {
                    ensure!(self.is_at_terminator(), "syntax error");
                    Statement::Print { formatted: false, arguments: vec![Expr::whole_record()], target: None }
                };
                program.rules.push(Rule { first, last, action });
            }
        }
    }

    fn function(&mut self) -> Result<Function> {
        let mut parameters = Vec::new();
        self.expect("(")?;
        while !self.eat(")") {
            parameters.push(self.name()?);
            ensure!(self.eat(",") || self.is(")"), "syntax error");
        }
        while self.eat("\n") {}
        let parameter_count = parameters.len();
        self.locals = Some(parameters);
        let body = self.block()?;
        self.locals = None;
        Ok(Function { parameter_count, body })
    }

    fn block(&mut self) -> Result<Statement> {
        let mut statements = Vec::new();
        self.expect("{")?;
        loop {
            self.skip_terminators();
            if self.eat("}") {
                return Ok(Statement::Block(statements));
            }
            statements.push(self.statement()?);
        }
    }

    fn statement(&mut self) -> Result<Statement> {
        while self.eat("\n") {}
        if self.is("{") {
            self.block()
        } else if self.eat(";") {
            Ok(Statement::Block(Vec::new()))
        } else if self.eat("if") {
            let (condition, then) = (self.condition()?, self.statement()?);
            self.skip_terminators();
            let otherwise = if self.eat("else") { Some(Box::new(self.statement()?)) } else { None };
            Ok(Statement::If(condition, Box::new(then), otherwise))
        } else if self.eat("while") {
            let condition = Some(self.condition()?);
            Ok(Statement::Loop { skips_first_test: false, condition, step: None, body: self.loop_body()? })
        } else if self.eat("do") {
            let body = self.loop_body()?;
            self.skip_terminators();
            self.expect("while")?;
            Ok(Statement::Loop {
                skips_first_test: true,
                condition: Some(self.condition()?),
                step: None,
                body,
            })
        } else if self.eat("for") {
            self.for_loop()
        } else {
            let statement = self.simple_statement()?;
            ensure!(self.is_at_terminator(), "syntax error");
            Ok(statement)
        }
    }

    fn for_loop(&mut self) -> Result<Statement> {
        self.expect("(")?;
        let start = match self.optional_expression()? {
            Some(Expr::In(mut key, array)) if key.len() == 1 && key[0].is_assignable() && self.is(")") => {
                self.expect(")")?;
                return Ok(Statement::ForIn(key.remove(0), *array, self.loop_body()?));
            }
            start => start.map(Statement::Expr),
        };
        self.expect(";")?;
        while self.eat("\n") {}
        let condition = self.optional_expression()?;
        self.expect(";")?;
        while self.eat("\n") {}
        let step = self.optional_expression()?;
        self.expect(")")?;
        let repeat = Statement::Loop { skips_first_test: false, condition, step, body: self.loop_body()? };
        Ok(Statement::Block(start.into_iter().chain([repeat]).collect()))
    }

    fn loop_body(&mut self) -> Result<Box<Statement>> {
        self.loop_depth += 1;
        let body = self.statement()?;
        self.loop_depth -= 1;
        Ok(Box::new(body))
    }

    fn condition(&mut self) -> Result<Expr> {
        self.expect("(")?;
        let condition = self.expression()?;
        self.expect(")")?;
        Ok(condition)
    }

    fn simple_statement(&mut self) -> Result<Statement> {
        Ok(if let Some(formatted) = self.eat_any(&[("print", false), ("printf", true)]) {
            self.print(formatted)?
        } else if self.loop_depth > 0 && self.eat("break") {
            Statement::Break
        } else if self.loop_depth > 0 && self.eat("continue") {
            Statement::Continue
        } else if self.locals.is_some() && self.eat("return") {
            Statement::Return(self.optional_expression()?)
        } else if self.eat("next") {
            Statement::Next
        } else if self.eat("nextfile") {
            Statement::NextFile
        } else if self.eat("exit") {
            Statement::Exit(self.optional_expression()?)
        } else if self.eat("delete") {
            Statement::Delete(self.primary()?)
        } else {
            Statement::Expr(self.expression()?)
        })
    }

    fn print(&mut self, formatted: bool) -> Result<Statement> {
        self.in_print = true;
        let is_bare = self.is_at_terminator() || REDIRECTS.iter().any(|(symbol, _)| self.is(symbol));
        ensure!(!(is_bare && formatted), "printf has no arguments");
        let mut arguments = if is_bare { vec![Expr::whole_record()] } else { self.list()? };
        if let [Expr::Group(inner)] = &mut arguments[..] {
            arguments = std::mem::take(inner);
        }
        let target = match self.eat_any(&REDIRECTS) {
            Some(redirect) => Some((redirect, self.concatenation()?)),
            None => None,
        };
        self.in_print = false;
        Ok(Statement::Print { formatted, arguments, target })
    }

    fn list(&mut self) -> Result<Vec<Expr>> {
        let mut list = vec![self.expression()?];
        while self.eat(",") {
            list.push(self.expression()?);
        }
        Ok(list)
    }

    /// Reads a list through its closing bracket.
    fn enclosed_list(&mut self, close: &'static str) -> Result<Vec<Expr>> {
        let in_print = std::mem::take(&mut self.in_print);
        let list = self.list()?;
        self.in_print = in_print;
        self.expect(close)?;
        Ok(list)
    }

    fn optional_expression(&mut self) -> Result<Option<Expr>> {
        if self.is_at_terminator() || self.is(")") { Ok(None) } else { self.expression().map(Some) }
    }

    fn expression(&mut self) -> Result<Expr> {
        let mut left = self.conjunction()?;
        while self.eat("||") {
            left = Expr::Or(Box::new(left), Box::new(self.conjunction()?));
        }
        if !self.eat("?") {
            return Ok(left);
        }
        let then = self.expression()?;
        self.expect(":")?;
        Ok(Expr::Conditional(Box::new([left, then, self.expression()?])))
    }

    fn conjunction(&mut self) -> Result<Expr> {
        let mut left = self.membership()?;
        while self.eat("&&") {
            left = Expr::And(Box::new(left), Box::new(self.membership()?));
        }
        Ok(left)
    }

    fn membership(&mut self) -> Result<Expr> {
        let mut left = self.concatenation()?;
        loop {
            left = self.comparison(left)?;
            left = if self.eat("in") {
                let key = if let Expr::Group(list) = left { list } else { vec![left] };
                Expr::In(key, Box::new(self.primary()?))
            } else if let Some(negated) = self.eat_any(&[("~", false), ("!~", true)]) {
                let pattern = self.concatenation()?;
                let matches = Expr::Matches(Box::new(left), Box::new(self.comparison(pattern)?));
                if negated { Expr::Not(Box::new(matches)) } else { matches }
            } else {
                return Ok(left);
            };
        }
    }

    fn comparison(&mut self, mut left: Expr) -> Result<Expr> {
        loop {
            if self.is("|") && *self.peek(1) == Token::Symbol("getline") {
                self.at += 2;
                let source = Some((Redirect::Command, Box::new(left)));
                left = Expr::Getline { source, target: self.getline_target()? };
            } else if !(self.in_print && self.is(">"))
                && let Some(test) = self.eat_any(&COMPARISONS)
            {
                left = Expr::Compare(Box::new(left), test, Box::new(self.concatenation()?));
            } else {
                return Ok(left);
            }
        }
    }

    fn concatenation(&mut self) -> Result<Expr> {
        let mut parts = vec![self.sum()?];
        while !matches!(self.peek(0), Token::Symbol(_) | Token::End)
            || matches!(self.peek(0), Token::Symbol("$" | "(" | "!" | "++" | "--"))
        {
            parts.push(self.sum()?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expr::Concatenate(parts) })
    }

    fn sum(&mut self) -> Result<Expr> {
        let mut left = self.product()?;
        while let Some(operator) = self.eat_any(&SUMS) {
            left = Expr::Arithmetic(Box::new(left), operator, Box::new(self.product()?));
        }
        Ok(left)
    }

    fn product(&mut self) -> Result<Expr> {
        let mut left = self.unary()?;
        while let Some(operator) = self.eat_any(&PRODUCTS) {
            left = Expr::Arithmetic(Box::new(left), operator, Box::new(self.unary()?));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expr> {
        if self.eat("!") {
            return Ok(Expr::Not(Box::new(self.unary()?)));
        }
        if let Some(sign) = self.eat_any(&[("+", 1.0), ("-", -1.0)]) {
            return Ok(Expr::Arithmetic(
                Box::new(self.unary()?),
                Arithmetic::Multiply,
                Box::new(Expr::number(sign)),
            ));
        }
        let mut base = self.primary()?;
        if base.is_assignable() {
            // An assignment may stand wherever its target may, as in `a && b = 1`.
            if let Some(operator) = self.eat_any(&ASSIGNMENTS) {
                return Ok(Expr::Assign(Box::new(base), operator, Box::new(self.expression()?)));
            }
            if let Some(step) = self.eat_any(&STEPS) {
                base = Expr::Postfix(Box::new(base), step);
            }
        }
        if self.eat("^") || self.eat("**") {
            base = Expr::Arithmetic(Box::new(base), Arithmetic::Power, Box::new(self.unary()?));
        }
        Ok(base)
    }

    fn primary(&mut self) -> Result<Expr> {
        if let Some(step) = self.eat_any(&STEPS) {
            let target = self.primary()?;
            ensure!(target.is_assignable(), "syntax error");
            return Ok(Expr::Assign(Box::new(target), Some(Arithmetic::Add), Box::new(Expr::number(step))));
        }
        let token = self.peek(0).clone();
        ensure!(!matches!(token, Token::End), "unexpected end of the program");
        self.at += 1;
        Ok(match token {
            Token::Number(number) => Expr::number(number),
            Token::Text(text) => Expr::Constant(Value::Text(text.into())),
            Token::Regex(source) => Expr::Regex(Rc::new(Pattern::new(&source)?)),
            Token::Symbol("$") if self.is("-") || self.is("+") || self.is("!") => {
                Expr::Field(Box::new(self.unary()?))
            }
            Token::Symbol("$") => Expr::Field(Box::new(self.primary()?)),
            Token::Symbol("(") => match self.enclosed_list(")")? {
                mut list if matches!(list[..], [Expr::Regex(_)]) => list.remove(0),
                list => Expr::Group(list),
            },
            Token::Symbol("getline") => {
                let target = self.getline_target()?;
                let source =
                    if self.eat("<") { Some((Redirect::File, Box::new(self.primary()?))) } else { None };
                Expr::Getline { source, target }
            }
            Token::Name(name) | Token::Call(name) if self.is_builtin(&name) => self.builtin(&name)?,
            Token::Call(name) if !self.is_variable(&name) => {
                Expr::Call(self.functions.insert_full(name).0, self.arguments()?)
            }
            Token::Name(name) | Token::Call(name) => self.variable(name)?,
            Token::Symbol(_) | Token::End => {
                self.at -= 1;
                bail!("syntax error")
            }
        })
    }

    /// A name that only gawk reserves, such as `or`, may still be a variable's.
    fn is_builtin(&self, name: &str) -> bool {
        Builtin::find(name).is_some() && (self.is("(") || name == "length")
    }

    fn is_variable(&self, name: &str) -> bool {
        name == "NF" || self.globals.contains(name) || self.locals.iter().flatten().any(|local| local == name)
    }

    fn builtin(&mut self, name: &str) -> Result<Expr> {
        let (builtin, counts) = Builtin::find(name).context("syntax error")?;
        let mut arguments = if self.is("(") { self.arguments()? } else { Vec::new() };
        ensure!(counts.contains(&arguments.len()), "wrong number of arguments in call to {name}");
        if let (Builtin::Length, 0) | (Builtin::Substitute { .. }, 2) | (Builtin::Gensub, 3) =
            (builtin, arguments.len())
        {
            arguments.push(Expr::whole_record());
        }
        Ok(Expr::Builtin(builtin, arguments))
    }

    fn arguments(&mut self) -> Result<Vec<Expr>> {
        self.expect("(")?;
        if self.eat(")") { Ok(Vec::new()) } else { self.enclosed_list(")") }
    }

    fn variable(&mut self, name: String) -> Result<Expr> {
        ensure!(!UNSUPPORTED_NAMES.contains(&&*name), "gawk's {name} is not supported");
        let mut variable = match self.locals.iter().flatten().position(|local| *local == name) {
            Some(index) => Expr::Local(index),
            None if name == "NF" => Expr::FieldCount,
            None => Expr::Global(self.globals.insert_full(name).0),
        };
        while self.eat("[") {
            variable = Expr::Element(Box::new(variable), self.enclosed_list("]")?);
        }
        Ok(variable)
    }

    fn getline_target(&mut self) -> Result<Option<Box<Expr>>> {
        let has_target = matches!(self.peek(0), Token::Name(_) | Token::Symbol("$"));
        Ok(if has_target { Some(Box::new(self.primary()?)) } else { None })
    }

    fn name(&mut self) -> Result<String> {
        let (Token::Name(name) | Token::Call(name)) = self.peek(0).clone() else { bail!("syntax error") };
        self.at += 1;
        Ok(name)
    }

    fn peek(&self, ahead: usize) -> &Token {
        self.tokens.get(self.at + ahead).map_or(&Token::End, |(token, _)| token)
    }

    fn is(&self, symbol: &str) -> bool {
        matches!(self.peek(0), Token::Symbol(found) if *found == symbol)
    }

    fn is_at_terminator(&self) -> bool {
        matches!(self.peek(0), Token::Symbol(";" | "\n" | "}") | Token::End)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let found = self.is(symbol);
        self.at += usize::from(found);
        found
    }

    fn eat_any<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(symbol, _)| self.eat(symbol)).map(|(_, meaning)| *meaning)
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        ensure!(self.eat(symbol), "syntax error: expected '{symbol}'");
        Ok(())
    }

    fn skip_terminators(&mut self) {
        while self.eat(";") || self.eat("\n") {}
    }
}
