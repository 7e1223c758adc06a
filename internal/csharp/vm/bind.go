package vm

// Body builds the code of a call from that of its arguments, the receiver first.
// F0 to F6 make one from a Go function, whose types are as for Of; an out or ref argument is a *Value.
// Do1 to Do5 do the same for a function with no result.
type Body func(result *Type, args []Code) Code

// F0 binds a function of no arguments.
func F0[R any](run func(*Machine) R) Body {
	return func(result *Type, _ []Code) Code {
		return Of(result, func(m *Machine) R { return run(m) })
	}
}

// F1 binds a function of one argument.
func F1[A, R any](run func(*Machine, A) R) Body {
	return func(result *Type, args []Code) Code {
		a := Fn[A](args[0])
		return Of(result, func(m *Machine) R { return run(m, a(m)) })
	}
}

// F2 binds a function of two arguments.
func F2[A, B, R any](run func(*Machine, A, B) R) Body {
	return func(result *Type, args []Code) Code {
		a, b := Fn[A](args[0]), Fn[B](args[1])
		return Of(result, func(m *Machine) R { return run(m, a(m), b(m)) })
	}
}

// F3 binds a function of three arguments.
func F3[A, B, C, R any](run func(*Machine, A, B, C) R) Body {
	return func(result *Type, args []Code) Code {
		a, b, c := Fn[A](args[0]), Fn[B](args[1]), Fn[C](args[2])
		return Of(result, func(m *Machine) R { return run(m, a(m), b(m), c(m)) })
	}
}

// F4 binds a function of four arguments.
func F4[A, B, C, D, R any](run func(*Machine, A, B, C, D) R) Body {
	return func(result *Type, args []Code) Code {
		a, b, c, d := Fn[A](args[0]), Fn[B](args[1]), Fn[C](args[2]), Fn[D](args[3])
		return Of(result, func(m *Machine) R { return run(m, a(m), b(m), c(m), d(m)) })
	}
}

// F5 binds a function of five arguments.
func F5[A, B, C, D, E, R any](run func(*Machine, A, B, C, D, E) R) Body {
	return func(result *Type, args []Code) Code {
		a, b, c, d, e := Fn[A](args[0]), Fn[B](args[1]), Fn[C](args[2]), Fn[D](args[3]), Fn[E](args[4])
		return Of(result, func(m *Machine) R { return run(m, a(m), b(m), c(m), d(m), e(m)) })
	}
}

// F6 binds a function of six arguments.
func F6[A, B, C, D, E, F, R any](run func(*Machine, A, B, C, D, E, F) R) Body {
	return func(result *Type, args []Code) Code {
		a, b, c, d, e, f := Fn[A](args[0]), Fn[B](args[1]), Fn[C](args[2]), Fn[D](args[3]), Fn[E](args[4]), Fn[F](args[5])
		return Of(result, func(m *Machine) R { return run(m, a(m), b(m), c(m), d(m), e(m), f(m)) })
	}
}

// Do1 binds a function of one argument.
func Do1[A any](run func(*Machine, A)) Body {
	return func(_ *Type, args []Code) Code {
		a := Fn[A](args[0])
		return Action(func(m *Machine) { run(m, a(m)) })
	}
}

// Do2 binds a function of two arguments.
func Do2[A, B any](run func(*Machine, A, B)) Body {
	return func(_ *Type, args []Code) Code {
		a, b := Fn[A](args[0]), Fn[B](args[1])
		return Action(func(m *Machine) { run(m, a(m), b(m)) })
	}
}

// Do3 binds a function of three arguments.
func Do3[A, B, C any](run func(*Machine, A, B, C)) Body {
	return func(_ *Type, args []Code) Code {
		a, b, c := Fn[A](args[0]), Fn[B](args[1]), Fn[C](args[2])
		return Action(func(m *Machine) { run(m, a(m), b(m), c(m)) })
	}
}

// Do4 binds a function of four arguments.
func Do4[A, B, C, D any](run func(*Machine, A, B, C, D)) Body {
	return func(_ *Type, args []Code) Code {
		a, b, c, d := Fn[A](args[0]), Fn[B](args[1]), Fn[C](args[2]), Fn[D](args[3])
		return Action(func(m *Machine) { run(m, a(m), b(m), c(m), d(m)) })
	}
}

// Do5 binds a function of five arguments.
func Do5[A, B, C, D, E any](run func(*Machine, A, B, C, D, E)) Body {
	return func(_ *Type, args []Code) Code {
		a, b, c, d, e := Fn[A](args[0]), Fn[B](args[1]), Fn[C](args[2]), Fn[D](args[3]), Fn[E](args[4])
		return Action(func(m *Machine) { run(m, a(m), b(m), c(m), d(m), e(m)) })
	}
}
