//! Runs statements.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::io::{self, Write};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use crate::number::{MAX_DIGITS, Number};
use crate::parser::{Expr, Function, Place, Statement};

const MAX_INDEX: i64 = (1 << 24) - 1;
/// Deeper calls would overflow the stack, which fails the whole tool call.
const MAX_CALL_DEPTH: usize = 2500;

/// A scalar is an array that is used only at index 0.
type Variable = BTreeMap<i64, Number>;

pub enum Flow {
    Normal,
    Break,
    Continue,
    Return(Number),
    Halt,
}

/// `halt` inside a function, which ends the expression that called it.
#[derive(Debug)]
pub struct Halted;

impl fmt::Display for Halted {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("halted")
    }
}

pub struct Interpreter {
    variables: HashMap<String, Variable>,
    functions: HashMap<String, Rc<Function>>,
    depth: usize,
    scale: u32,
    input_base: u32,
    output_base: u32,
    output: cli::Output,
    column: usize,
    /// How many characters stand before the backslash of a wrapped line.
    line_length: usize,
}

impl Interpreter {
    pub fn new() -> Self {
        let line_length = match std::env::var("BC_LINE_LENGTH").map(|text| text.parse::<usize>().unwrap_or(0))
        {
            Ok(0) => usize::MAX,
            Ok(length @ 3..) => length - 2,
            _ => 68,
        };
        let (variables, functions, output) = (HashMap::new(), HashMap::new(), cli::stdout());
        Self {
            variables,
            functions,
            depth: 0,
            scale: 0,
            input_base: 10,
            output_base: 10,
            output,
            column: 0,
            line_length,
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }

    pub fn define(&mut self, name: String, function: Function) {
        self.functions.insert(name, Rc::new(function));
    }

    pub fn execute(&mut self, statement: &Statement) -> Result<Flow> {
        match statement {
            Statement::Expr(expr) => {
                let value = self.evaluate(expr)?;
                let is_void = matches!(expr, Expr::Call(name, _) if self.functions.get(name).is_some_and(|f| f.is_void));
                if !is_void && !matches!(expr, Expr::Assign(..)) {
                    self.print(value)?;
                    self.write(b"\n")?;
                }
            }
            Statement::Text(text) => self.write(text)?,
            Statement::Print(expr) => self.evaluate(expr).and_then(|value| self.print(value))?,
            Statement::Block(statements) => {
                for statement in statements {
                    match self.execute(statement)? {
                        Flow::Normal => {}
                        flow => return Ok(flow),
                    }
                }
            }
            Statement::If(condition, then, otherwise) => {
                let branch = if self.holds(Some(condition))? { Some(then) } else { otherwise.as_ref() };
                return branch.map_or(Ok(Flow::Normal), |branch| self.execute(branch));
            }
            Statement::Loop { start, condition, step, body } => {
                self.holds(start.as_ref())?;
                while self.holds(condition.as_ref())? {
                    match self.execute(body)? {
                        Flow::Normal | Flow::Continue => _ = self.holds(step.as_ref())?,
                        Flow::Break => break,
                        flow => return Ok(flow),
                    }
                }
            }
            Statement::Return(None) => return Ok(Flow::Return(Number::default())),
            Statement::Return(Some(value)) => return self.evaluate(value).map(Flow::Return),
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
            Statement::Halt => return Ok(Flow::Halt),
        }
        Ok(Flow::Normal)
    }

    fn print(&mut self, value: Number) -> Result<()> {
        self.write(value.format(self.output_base).as_bytes())?;
        self.set("last", 0, value);
        Ok(())
    }

    fn write(&mut self, text: &[u8]) -> io::Result<()> {
        for &byte in text {
            if byte != b'\n' && self.column == self.line_length {
                self.output.write_all(b"\\\n")?;
                self.column = 0;
            }
            self.output.write_all(&[byte])?;
            self.column = if byte == b'\n' { 0 } else { self.column + 1 };
        }
        Ok(())
    }

    /// A condition that is left out holds.
    fn holds(&mut self, condition: Option<&Expr>) -> Result<bool> {
        condition.map_or(Ok(true), |condition| Ok(!self.evaluate(condition)?.is_zero()))
    }

    fn evaluate(&mut self, expr: &Expr) -> Result<Number> {
        Ok(match expr {
            Expr::Number(text) => Number::parse(text, self.input_base),
            Expr::Place(place) => self.index(place).map(|index| self.get(&place.name, index))?,
            Expr::Array(name) => bail!("{name} is not a number"),
            Expr::Group(inner) => self.evaluate(inner)?,
            Expr::Negate(inner) => self.evaluate(inner)?.negated(),
            Expr::Not(inner) => truth(!self.holds(Some(inner))?),
            Expr::Binary(left, "&&", right) => truth(self.holds(Some(left))? && self.holds(Some(right))?),
            Expr::Binary(left, "||", right) => truth(self.holds(Some(left))? || self.holds(Some(right))?),
            Expr::Binary(left, operator, right) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                self.operate(&left, operator, &right)?
            }
            Expr::Assign(place, operator, value) => {
                let index = self.index(place)?;
                let (old, new) = (self.get(&place.name, index), self.evaluate(value)?);
                let new = if operator.is_empty() { new } else { self.operate(&old, operator, &new)? };
                self.set(&place.name, index, new.clone());
                new
            }
            Expr::Step { place, by, yields_old } => {
                let index = self.index(place)?;
                let old = self.get(&place.name, index);
                let new = old.plus(&Number::whole(*by));
                self.set(&place.name, index, new.clone());
                if *yields_old { old } else { new }
            }
            Expr::Call(name, arguments) => match (name.as_str(), &arguments[..]) {
                ("sqrt", [value]) => self.evaluate(value)?.square_root(self.scale)?,
                ("length", [value]) => Number::whole(self.evaluate(value)?.length()),
                ("scale", [value]) => Number::whole(self.evaluate(value)?.scale),
                _ => self.call(name, arguments)?,
            },
        })
    }

    fn operate(&self, left: &Number, operator: &str, right: &Number) -> Result<Number> {
        Ok(match operator {
            "+" => left.plus(right),
            "-" => left.plus(&right.negated()),
            "*" => left.times(right, self.scale),
            "/" => left.divided(right, self.scale)?,
            "%" => left.remainder(right, self.scale)?,
            "^" => left.raised(right, self.scale)?,
            "<" => truth(left.compare(right).is_lt()),
            "<=" => truth(left.compare(right).is_le()),
            ">" => truth(left.compare(right).is_gt()),
            ">=" => truth(left.compare(right).is_ge()),
            "==" => truth(left.compare(right).is_eq()),
            _ => truth(left.compare(right).is_ne()),
        })
    }

    /// A function's variables hide those of the same name while it runs, also from the functions that it calls.
    fn call(&mut self, name: &str, arguments: &[Expr]) -> Result<Number> {
        let function =
            self.functions.get(name).with_context(|| format!("Function {name} not defined."))?.clone();
        ensure!(
            arguments.len() == function.parameters.len(),
            "Parameter number mismatch in a call to {name}"
        );
        ensure!(self.depth < MAX_CALL_DEPTH, "functions may call each other at most {MAX_CALL_DEPTH} deep");
        let mut values = Vec::new();
        for (argument, parameter) in arguments.iter().zip(&function.parameters) {
            values.push(match (argument, parameter.ends_with("[]")) {
                (Expr::Array(array), true) => self.variables.get(array).cloned().unwrap_or_default(),
                (_, true) => bail!("Parameter type mismatch in a call to {name}"),
                _ => Variable::from([(0, self.evaluate(argument)?)]),
            });
        }
        let (mut values, mut hidden) = (values.into_iter(), Vec::new());
        for name in function.parameters.iter().chain(&function.locals) {
            hidden.push((name, self.variables.insert(name.clone(), values.next().unwrap_or_default())));
        }
        self.depth += 1;
        let flow = self.execute(&function.body);
        self.depth -= 1;
        for (name, variable) in hidden.into_iter().rev() {
            self.variables.insert(name.clone(), variable.unwrap_or_default());
        }
        match flow? {
            Flow::Return(value) => Ok(value),
            Flow::Halt => Err(anyhow::Error::msg(Halted)),
            _ => Ok(Number::default()),
        }
    }

    fn index(&mut self, place: &Place) -> Result<i64> {
        let Some(index) = &place.index else { return Ok(0) };
        let index = self.evaluate(index)?.to_integer().filter(|index| (0..=MAX_INDEX).contains(index));
        index.with_context(|| format!("Array {} subscript out of bounds.", place.name))
    }

    fn get(&self, name: &str, index: i64) -> Number {
        match name {
            "scale" => Number::whole(self.scale),
            "ibase" => Number::whole(self.input_base),
            "obase" => Number::whole(self.output_base),
            _ => self
                .variables
                .get(name)
                .and_then(|variable| variable.get(&index))
                .cloned()
                .unwrap_or_default(),
        }
    }

    fn set(&mut self, name: &str, index: i64, value: Number) {
        let (setting, least, most) = match name {
            "scale" => (&mut self.scale, 0, MAX_DIGITS),
            "ibase" => (&mut self.input_base, 2, 36),
            "obase" => (&mut self.output_base, 2, i32::MAX as u32),
            _ => {
                self.variables.entry(name.to_owned()).or_default().insert(index, value);
                return;
            }
        };
        let wanted = value.to_integer().unwrap_or(i64::MAX);
        *setting = wanted.clamp(least, most.into()) as u32;
        if i64::from(*setting) != wanted {
            cli::warn(format!("warning: {name} is out of range, and is set to {setting}"));
        }
    }
}

fn truth(truth: bool) -> Number {
    Number::whole(u8::from(truth))
}
