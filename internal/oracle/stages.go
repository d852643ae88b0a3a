package oracle

// To teach the generator a shape, write it as a method in a file of its own, and list it in that file's init:
//
//	func init() { addStage(2, (*generator).myShape) }
//
// A shape builds nodes with g.add, which interprets them, and gives up with rejectIf or must.

// A stage is a shape over one relation, and a combination is one over two.
type (
	stage       = func(*generator, *relation) *relation
	combination = func(g *generator, first, second *relation) *relation
)

// Each is listed as often as its weight.
var (
	stages       []stage
	combinations []combination
)

func addStage(weight int, s stage) {
	for range weight {
		stages = append(stages, s)
	}
}

func addCombination(weight int, c combination) {
	for range weight {
		combinations = append(combinations, c)
	}
}

func init() {
	addStage(6, (*generator).filter)
	addStage(4, (*generator).division)
	addStage(4, (*generator).project)
	addStage(4, (*generator).aggregate)
	addStage(2, (*generator).sort)
	addStage(2, (*generator).topRows)
	addStage(2, (*generator).repartition)
	addStage(2, (*generator).partitionID)
	addCombination(12, (*generator).join)
	addCombination(2, (*generator).joinChain)
	addCombination(2, (*generator).crossJoins)
	addCombination(4, (*generator).union)
}
