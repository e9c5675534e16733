//! Runs a program.

use std::rc::Rc;

use anyhow::anyhow;

use crate::ast::{Expr, Program, Redirect, Special, Statement};
use crate::builtins::{self, Builtin, Replacement};
use crate::regexes::{Pattern, Splitter};
use crate::state::{State, Target};
use crate::value::{Array, Text, Value};

/// Deeper calls would overflow the stack, which fails the whole tool call.
const MAX_CALL_DEPTH: usize = 2500;

/// What ends a rule early, even from inside a function.
enum Stop {
    Next,
    Exit,
    Error(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Error(error)
    }
}

type Result<T> = std::result::Result<T, Stop>;

/// How a statement ends.
enum Flow {
    Normal,
    Break,
    Continue,
    Return(Value),
}

pub struct Interpreter<'a> {
    program: &'a Program,
    state: State,
    /// Where the parameters of the current call start among the variables.
    frame: usize,
    depth: usize,
    status: u8,
}

impl<'a> Interpreter<'a> {
    pub fn new(program: &'a Program, state: State) -> Self {
        Self { program, state, frame: 0, depth: 0, status: 0 }
    }

    pub fn run(mut self) -> anyhow::Result<u8> {
        let finish = |result: Result<Flow>| match result {
            Ok(_) | Err(Stop::Exit) => Ok(()),
            Err(Stop::Next) => Err(anyhow!("improper use of next")),
            Err(Stop::Error(error)) => Err(error),
        };
        let program = self.program;
        finish(self.block(&program.begin).and_then(|_| self.rules()))?;
        self.state.streams.finish_edit()?;
        finish(self.block(&program.end))?;
        self.state.streams.finish_edit()?;
        self.state.streams.close_all()?;
        Ok(self.status)
    }

    fn rules(&mut self) -> Result<Flow> {
        let has_work = !self.program.rules.is_empty() || !self.program.end.is_empty();
        let mut in_range = vec![false; self.program.rules.len()];
        while has_work && let Some(text) = self.state.next_record()? {
            self.state.set_record(text)?;
            match self.apply_rules(&mut in_range) {
                Ok(()) | Err(Stop::Next) => {}
                Err(stop) => return Err(stop),
            }
        }
        Ok(Flow::Normal)
    }

    fn apply_rules(&mut self, in_range: &mut [bool]) -> Result<()> {
        for (rule, in_range) in self.program.rules.iter().zip(in_range) {
            if *in_range || self.holds(&rule.first)? {
                *in_range = !self.holds(&rule.last)?;
                self.execute(&rule.action)?;
            }
        }
        Ok(())
    }

    /// A condition that is left out holds.
    fn holds(&mut self, condition: &Option<Expr>) -> Result<bool> {
        condition.as_ref().map_or(Ok(true), |condition| self.truth(condition))
    }

    fn block(&mut self, statements: &[Statement]) -> Result<Flow> {
        for statement in statements {
            match self.execute(statement)? {
                Flow::Normal => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Normal)
    }

    fn execute(&mut self, statement: &Statement) -> Result<Flow> {
        match statement {
            Statement::Expr(expr) => drop(self.evaluate(expr)?),
            Statement::Print { formatted, arguments, target } => self.print(*formatted, arguments, target)?,
            Statement::Block(statements) => return self.block(statements),
            Statement::If(condition, then, otherwise) => {
                let branch = if self.truth(condition)? { Some(then) } else { otherwise.as_ref() };
                return branch.map_or(Ok(Flow::Normal), |branch| self.execute(branch));
            }
            Statement::Loop { skips_first_test, condition, step, body } => {
                let mut skips_test = *skips_first_test;
                while std::mem::take(&mut skips_test) || self.holds(condition)? {
                    match self.execute(body)? {
                        Flow::Normal | Flow::Continue => _ = self.holds(step)?,
                        Flow::Break => break,
                        flow => return Ok(flow),
                    }
                }
            }
            Statement::ForIn(variable, array, body) => {
                let array = self.array(array)?;
                for key in builtins::keys(&self.state, &array)? {
                    self.assign(variable, Value::Text(key))?;
                    match self.execute(body)? {
                        Flow::Normal | Flow::Continue => {}
                        Flow::Break => break,
                        flow => return Ok(flow),
                    }
                }
            }
            Statement::Delete(Expr::Element(array, subscripts)) => {
                let key = self.key(subscripts)?;
                self.array(array)?.borrow_mut().swap_remove(&key);
            }
            Statement::Delete(array) => self.array(array)?.borrow_mut().clear(),
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
            Statement::Next => return Err(Stop::Next),
            Statement::NextFile => {
                self.state.close_input();
                return Err(Stop::Next);
            }
            Statement::Exit(status) => {
                if let Some(status) = status {
                    self.status = self.number(status)? as i64 as u8;
                }
                return Err(Stop::Exit);
            }
            Statement::Return(None) => return Ok(Flow::Return(Value::Unset)),
            Statement::Return(Some(value)) => return Ok(Flow::Return(self.evaluate(value)?)),
        }
        Ok(Flow::Normal)
    }

    fn print(
        &mut self,
        formatted: bool,
        arguments: &[Expr],
        target: &Option<(Redirect, Expr)>,
    ) -> Result<()> {
        let values = self.values(arguments)?;
        let target = match target {
            Some((redirect, name)) => Some((*redirect, self.text(name)?)),
            None => None,
        };
        let state = &mut self.state;
        let mut line = Vec::with_capacity(256);
        if formatted {
            line = builtins::formatted(state, &values)?;
        } else {
            for (index, value) in values.iter().enumerate() {
                let after = if index + 1 < values.len() { Special::Ofs } else { Special::Ors };
                line.extend_from_slice(&value.to_text(state.special(Special::Ofmt))?);
                line.extend_from_slice(&state.special_text(after)?);
            }
        }
        Ok(state.streams.writer(target)?.write_all(&line).map_err(anyhow::Error::from)?)
    }

    fn evaluate(&mut self, expr: &Expr) -> Result<Value> {
        Ok(match expr {
            Expr::Constant(value) => value.clone(),
            Expr::Regex(_) => Value::truth(self.pattern(expr)?.is_match(&self.state.record_text()?)?),
            Expr::Global(_) | Expr::Local(_) | Expr::FieldCount | Expr::Field(_) | Expr::Element(..) => {
                match self.argument(expr)? {
                    Value::Array(_) => return Err(anyhow!("attempt to use an array as a scalar").into()),
                    value => value,
                }
            }
            Expr::Group(list) => match &list[..] {
                [inner] => self.evaluate(inner)?,
                _ => return Err(anyhow!("a list in parentheses must be followed by 'in'").into()),
            },
            Expr::Assign(target, operator, value) => {
                let (mut value, target) = (self.evaluate(value)?, self.target(target)?);
                if let Some(operator) = operator {
                    value = Value::Number(
                        operator.apply(self.state.get(&target)?.to_number(), value.to_number())?,
                    );
                }
                self.state.set(target, value.clone())?;
                value
            }
            Expr::Postfix(target, step) => {
                let target = self.target(target)?;
                let old = self.state.get(&target)?.to_number();
                self.state.set(target, Value::Number(old + step))?;
                Value::Number(old)
            }
            Expr::Arithmetic(left, operator, right) => {
                Value::Number(operator.apply(self.number(left)?, self.number(right)?)?)
            }
            Expr::Compare(left, test, right) => {
                let (left, right) = (self.evaluate(left)?, self.evaluate(right)?);
                Value::truth(test(self.state.compare(&left, &right)?))
            }
            Expr::Matches(text, pattern) => {
                let text = self.text(text)?;
                Value::truth(self.pattern(pattern)?.is_match(&text)?)
            }
            Expr::Concatenate(parts) => Value::Text(self.join(parts, b"")?),
            Expr::In(subscripts, array) => {
                let key = self.key(subscripts)?;
                Value::truth(self.array(array)?.borrow().contains_key(&key))
            }
            Expr::Not(inner) => Value::truth(!self.truth(inner)?),
            Expr::And(left, right) => Value::truth(self.truth(left)? && self.truth(right)?),
            Expr::Or(left, right) => Value::truth(self.truth(left)? || self.truth(right)?),
            Expr::Conditional(parts) => {
                let branch = if self.truth(&parts[0])? { &parts[1] } else { &parts[2] };
                self.evaluate(branch)?
            }
            Expr::Call(index, arguments) => self.call(*index, arguments)?,
            Expr::Builtin(builtin, arguments) => self.builtin(*builtin, arguments)?,
            Expr::Getline { source, target } => self.getline(source, target.as_deref())?,
        })
    }

    fn truth(&mut self, expr: &Expr) -> Result<bool> {
        Ok(self.evaluate(expr)?.is_true())
    }

    fn number(&mut self, expr: &Expr) -> Result<f64> {
        Ok(self.evaluate(expr)?.to_number())
    }

    fn text(&mut self, expr: &Expr) -> Result<Text> {
        let value = self.evaluate(expr)?;
        Ok(self.state.text(&value)?)
    }

    fn values(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.evaluate(expr)).collect()
    }

    /// A value that may be an array.
    fn argument(&mut self, expr: &Expr) -> Result<Value> {
        if !expr.is_assignable() {
            return self.evaluate(expr);
        }
        let target = self.target(expr)?;
        Ok(self.state.get(&target)?)
    }

    fn pattern(&mut self, expr: &Expr) -> Result<Rc<Pattern>> {
        if let Expr::Regex(pattern) = expr {
            return Ok(self.state.regexes.literal(pattern)?);
        }
        let source = self.text(expr)?;
        Ok(self.state.regexes.get(&source)?)
    }

    fn join(&mut self, parts: &[Expr], separator: &[u8]) -> Result<Text> {
        let mut texts = Vec::with_capacity(parts.len());
        for part in parts {
            texts.push(self.text(part)?);
        }
        Ok(texts.join(separator).into())
    }

    fn key(&mut self, subscripts: &[Expr]) -> Result<Text> {
        match subscripts {
            [only] => self.text(only),
            _ => self.join(subscripts, &self.state.special_text(Special::Subsep)?),
        }
    }

    fn target(&mut self, expr: &Expr) -> Result<Target> {
        Ok(match expr {
            Expr::Global(index) => Target::Variable(*index),
            Expr::Local(index) => Target::Variable(self.frame + index),
            Expr::FieldCount => Target::FieldCount,
            Expr::Field(number) => match self.number(number)? {
                number @ ..=-1.0 => return Err(anyhow!("attempt to access field {number}").into()),
                number => Target::Field(number as usize),
            },
            Expr::Element(array, subscripts) => Target::Element(self.array(array)?, self.key(subscripts)?),
            _ => return Err(anyhow!("a variable was expected").into()),
        })
    }

    fn array(&mut self, expr: &Expr) -> Result<Array> {
        let target = self.target(expr)?;
        Ok(self.state.array(target)?)
    }

    fn assign(&mut self, expr: &Expr, value: Value) -> Result<()> {
        let target = self.target(expr)?;
        Ok(self.state.set(target, value)?)
    }

    fn call(&mut self, index: usize, arguments: &[Expr]) -> Result<Value> {
        let function = self.program.functions[index].as_ref();
        let function = function.filter(|function| arguments.len() <= function.parameter_count);
        let function = function.ok_or_else(|| anyhow!("a function is called with too many arguments"))?;
        if self.depth == MAX_CALL_DEPTH {
            return Err(anyhow!("functions may call each other at most {MAX_CALL_DEPTH} deep").into());
        }
        let frame = self.state.variables.len();
        for argument in arguments {
            let value = match (self.argument(argument)?, argument) {
                (Value::Unset, Expr::Global(index)) => Value::Alias(*index),
                (Value::Unset, Expr::Local(index)) => Value::Alias(self.state.resolve(self.frame + index)),
                (value, _) => value,
            };
            self.state.variables.push(value);
        }
        self.state.variables.resize(frame + function.parameter_count, Value::Unset);
        let caller = std::mem::replace(&mut self.frame, frame);
        self.depth += 1;
        let flow = self.execute(&function.body);
        self.depth -= 1;
        self.frame = caller;
        self.state.variables.truncate(frame);
        Ok(if let Flow::Return(value) = flow? { value } else { Value::Unset })
    }

    fn getline(&mut self, source: &Option<(Redirect, Box<Expr>)>, target: Option<&Expr>) -> Result<Value> {
        let record = match source {
            None => self.state.next_record()?,
            Some((redirect, name)) => {
                let (name, separator) = (self.text(name)?, self.state.special_text(Special::Rs)?);
                let Some(reader) = self.state.streams.reader(*redirect, name)? else {
                    return Ok(Value::Number(-1.0));
                };
                reader.record(&separator, &mut self.state.regexes)?
            }
        };
        let Some(text) = record else { return Ok(Value::count(0)) };
        match target {
            Some(target) => self.assign(target, Value::Input(text))?,
            None => self.state.set_record(text)?,
        }
        Ok(Value::count(1))
    }

    fn builtin(&mut self, builtin: Builtin, arguments: &[Expr]) -> Result<Value> {
        Ok(match builtin {
            Builtin::Scalar(function) => {
                let values = self.values(arguments)?;
                function(&mut self.state, &values)?
            }
            Builtin::Math(function) => Value::Number(function(self.number(&arguments[0])?)),
            Builtin::Bits(function) => {
                let numbers = self.values(arguments)?.into_iter().map(|value| value.to_number() as u64);
                Value::Number(numbers.reduce(function).unwrap_or(0) as f64)
            }
            Builtin::Length => match self.argument(&arguments[0])? {
                Value::Array(array) => Value::count(array.borrow().len()),
                value => Value::count(cli::text::char_count(&self.state.text(&value)?)),
            },
            Builtin::IsArray => Value::truth(matches!(self.argument(&arguments[0])?, Value::Array(_))),
            Builtin::Match => {
                let (text, pattern) = (self.text(&arguments[0])?, self.pattern(&arguments[1])?);
                let groups = arguments.get(2).map(|array| self.array(array)).transpose()?;
                builtins::find(&mut self.state, &text, &pattern, groups)?
            }
            Builtin::Split => {
                let (text, mut parts) = (self.text(&arguments[0])?, Vec::new());
                let splitter = match arguments.get(2).unwrap_or(&Expr::Global(Special::Fs as usize)) {
                    _ if self.state.options.csv && arguments.len() == 2 => Splitter::Csv,
                    Expr::Regex(pattern) => Splitter::Between(self.state.regexes.literal(pattern)?),
                    separator => {
                        let separator = self.text(separator)?;
                        self.state.regexes.splitter(&separator, false)?
                    }
                };
                splitter.split(&text, |range| parts.push(splitter.value(&text[range])))?;
                builtins::fill(&self.array(&arguments[1])?, parts)
            }
            Builtin::Substitute { global } => {
                let (pattern, template) = (self.pattern(&arguments[0])?, self.text(&arguments[1])?);
                let target = self.target(&arguments[2])?;
                let old = self.state.get(&target)?;
                let replacement =
                    Replacement { template: &template, only: (!global).then_some(1), has_groups: false };
                let (new, count) = replacement.apply(&pattern, &self.state.text(&old)?)?;
                if count > 0 {
                    self.state.set(target, Value::text(new))?;
                }
                Value::count(count)
            }
            Builtin::Gensub => {
                let (pattern, template) = (self.pattern(&arguments[0])?, self.text(&arguments[1])?);
                let which = self.text(&arguments[2])?;
                let only =
                    (!matches!(*which, [b'g' | b'G', ..])).then(|| Value::Text(which).to_number() as usize);
                let replacement = Replacement { template: &template, only, has_groups: true };
                Value::text(replacement.apply(&pattern, &self.text(&arguments[3])?)?.0)
            }
            Builtin::Sort { keys } => {
                let order = match arguments.get(2) {
                    Some(order) => self.text(order)?,
                    None => if keys { "@ind_str_asc" } else { "@val_type_asc" }.as_bytes().into(),
                };
                let (from, to) =
                    (self.array(&arguments[0])?, self.array(arguments.get(1).unwrap_or(&arguments[0]))?);
                let elements = builtins::sorted(&self.state, &from, &order)?.into_iter();
                builtins::fill(
                    &to,
                    elements.map(|(key, value)| if keys { Value::Text(key) } else { value }).collect(),
                )
            }
        })
    }
}
