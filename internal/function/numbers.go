package function

var numbers = []Scalar{
	arithmetic("+", OnOverflow, checked("add")),
	arithmetic("-", OnOverflow, checked("subtract")),
	arithmetic("*", OnOverflow, checked("multiply")),
	arithmetic("/", OnQuotient, checked("divide")),
	{Name: "%", Aliases: []string{"mod"}, Help: "(a, b) a % b, with the sign of a", Operator: true, Signature: typed(2, 2, Arithmetic), Strict: true, Fails: OnDivision, Substrait: checked("modulus", "mod")},
	{Name: "negate", Operator: true, Signature: typed(1, 1, Unary), Strict: true, Fails: OnNegation, Substrait: standard("arithmetic", "negate", "negative")},
	total("div", "(a, b) the quotient of integers, toward zero", typed(2, 2, Arithmetic), "", checked("divide")).failing(OnDivision),
	total("abs", "(x) the magnitude", typed(1, 1, Unary), "", standard("arithmetic", "abs")).failing(OnNegation),
	total("sign", "(x) -1, 0 or 1", gives(i32, 1, 1, f64), "if(isnan($1), 0, CAST(sign($1) AS INT))", extension("sign", "signum"), "signum"),
	total("floor", "(x) rounded down", typed(1, 1, Unary), "", standard("rounding", "floor")),
	total("ceil", "(x) rounded up", typed(1, 1, Unary), "", standard("rounding", "ceil"), "ceiling"),
	total("round", "(x[, digits]) rounded, with halves away from zero", typed(1, 2, Round), "", standard("rounding", "round").with("rounding", "TIE_AWAY_FROM_ZERO")).failing(Sometimes),
	macro("trunc", "(x[, digits]) rounded toward zero", 1, 2, "truncate").read("trunc"),

	total("power", "(x, y) x to the power y", gives(f64, 2, 2, f64),
		"if($2 IS NOT NULL AND ($1 = 1D OR $1 = -1D AND abs($2) = CAST('Infinity' AS DOUBLE)), 1D, power($1, $2))", standard("arithmetic", "power", "pow"), "pow"),
	partly("sqrt", "(x) the square root", "$1 < 0D", "arithmetic"),
	total("cbrt", "(x) the cube root", gives(f64, 1, 1, f64), "cbrt", extension("cbrt")),
	everywhere("exp", "(x) e to the power x"),
	partly("ln", "(x) the natural logarithm", "$1 <= 0D", "logarithmic"),
	partly("log2", "(x) the logarithm to base 2", "$1 <= 0D", "logarithmic"),
	partly("log10", "(x) the logarithm to base 10", "$1 <= 0D", "logarithmic"),
	macro("log", "([base,] x) the logarithm, to base 10 by default", 1, 2).read("log"),

	macro("pi", "() π", 0, 0).read("pi"),
	macro("degrees", "(radians) the angle in degrees", 1, 1).read("degrees"),
	macro("radians", "(degrees) the angle in radians", 1, 1).read("radians"),
	partly("sin", "(x) the sine", infinite, "arithmetic"),
	partly("cos", "(x) the cosine", infinite, "arithmetic"),
	partly("tan", "(x) the tangent", infinite, "arithmetic"),
	macro("cot", "(x) the cotangent", 1, 1).read("cot"),
	partly("asin", "(x) the inverse sine", "abs($1) > 1D AND NOT isnan($1)", "arithmetic"),
	partly("acos", "(x) the inverse cosine", "abs($1) > 1D AND NOT isnan($1)", "arithmetic"),
	everywhere("atan", "(x) the inverse tangent"),
	// Spark's would take -0.0 for 0.0.
	total("atan2", "(y, x) the angle of the point (x, y)", gives(f64, 2, 2, f64),
		"(if(CAST($1 AS STRING) = '-0.0', -1D, 1D) * atan2($1, if($1 = 0D AND CAST($2 AS STRING) = '-0.0', -1D, $2)))", standard("arithmetic", "atan2")),
	everywhere("sinh", "(x) the hyperbolic sine"),
	everywhere("cosh", "(x) the hyperbolic cosine"),
	everywhere("tanh", "(x) the hyperbolic tangent"),

	// Spark's isnan is false for null.
	total("isnan", "(x) whether x is NaN", gives(boolean, 1, 1, f64), "if($1 IS NULL, NULL, isnan($1))", standard("comparison", "is_nan", "isnan")),
	total("isinf", "(x) whether x is infinite", gives(boolean, 1, 1, f64), "("+infinite+")", standard("comparison", "is_infinite", "isinf")),
	macro("isfinite", "(x) whether x is neither", 1, 1).read("is_finite", "isfinite"),
}

const infinite = "abs($1) = CAST('Infinity' AS DOUBLE)"

func arithmetic(name string, fails Failure, substrait Substrait) Scalar {
	return Scalar{Name: name, Operator: true, Signature: typed(2, 2, Arithmetic), Strict: true, Fails: fails, Substrait: substrait}
}

func checked(name string, also ...string) Substrait {
	return standard("arithmetic", name, also...).with("overflow", "ERROR")
}

// everywhere is a function of any float.
func everywhere(name, help string) Scalar {
	return total(name, help, gives(f64, 1, 1, f64), name, standard("arithmetic", name))
}

// partly is a function that fails on the floats outside its domain, for which Spark's would give null or NaN.
func partly(name, help, outside, family string) Scalar {
	spark := "if(" + outside + ", raise_error(concat('" + name + "(', $1, ') is undefined')), " + name + "($1))"
	return total(name, help, gives(f64, 1, 1, f64), spark, standard(family, name)).failing(Sometimes)
}
