"""Articles, pronouns, prepositions, conjunctions and auxiliary verbs.

The lists include the pieces that `tokenize` makes of contractions, such as "don" and "t".
"""

LISTS = {
    "english": """
        a an the this that these those each few all any both more most other some such no nor not
        only own same so than too very just i me my myself we our ours ourselves you your yours
        yourself yourselves he him his himself she her hers herself it its itself they them their
        theirs themselves what which who whom when where why how here there then once again further
        now am is are was were be been being have has had having do does did doing can cannot could
        will would should ought and but if or because as until while of at by for with about against
        between into through during before after above below to from up down in out on off over
        under s t d ll m re ve aren couldn didn doesn don hadn hasn haven isn mustn shan shouldn
        wasn weren wouldn aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't
        mustn't shouldn't wasn't weren't won't wouldn't i'd i'll i'm i've you'd you'll you're you've
        he'd he'll he's she'd she'll she's it's we'd we'll we're we've they'd they'll they're
        they've that's there's what's who's let's
    """,
    "french": """
        le la les un une des du de au aux ce cet cette ces je tu il elle on nous vous ils elles me
        te se moi toi lui eux leur leurs mon ma mes ton ta tes son sa ses notre nos votre vos qui
        que quoi dont où et ou mais donc ni car si comme à en dans par pour sur sous avec sans chez
        ne pas plus y même suis es est sommes êtes sont était étaient été être sera seront ai as a
        avons avez ont avait avaient eu avoir aura c d j l m n s t qu
    """,
    "german": """
        der die das den dem des ein eine einen einem einer eines kein keine dieser diese dieses ich
        du er sie es wir ihr mich mir dich dir ihn ihm ihnen uns euch sich mein meine dein deine
        sein seine ihre unser man wer was wie wo und oder aber denn dass daß wenn weil als ob auch
        noch nur schon so da dann doch nicht an am auf aus bei bis durch für gegen in im ins mit
        nach ohne über um unter von vom vor zu zum zur bin bist ist sind war waren habe hast hat
        haben hatte hatten wird werden wurde wurden kann können
    """,
    "spanish": """
        el la los las lo un una unos unas este esta estos estas ese esa eso yo tú él ella nosotros
        vosotros ellos ellas me te se nos os le les mi mis tu tus su sus que qué quien cual cuando
        donde y e o u pero ni si porque como a al de del en con sin por para sobre entre hasta desde
        no más muy ya también soy eres es somos son era eran fue ser estoy está están estaba he has
        ha hemos han había hay
    """,
}
