"""Articles, pronouns, prepositions, conjunctions and auxiliary verbs.

The Stopwords ISO collection has most languages. Ours are those that it lacks, and four for which
its lists take in words with a meaning, such as "world". They include the pieces that `tokenize`
makes of contractions, such as "don" and "t". The last four were written by a model.
"""

_ISO_CODES = {
    "arabic": "ar", "armenian": "hy", "basque": "eu", "catalan": "ca", "czech": "cs",
    "danish": "da", "dutch": "nl", "esperanto": "eo", "estonian": "et", "finnish": "fi",
    "greek": "el", "hindi": "hi", "hungarian": "hu", "indonesian": "id", "irish": "ga",
    "italian": "it", "lithuanian": "lt", "norwegian": "no", "persian": "fa", "polish": "pl",
    "portuguese": "pt", "romanian": "ro", "russian": "ru", "sesotho": "st", "swedish": "sv",
    "turkish": "tr",
}  # fmt: skip
#: Stemmers that are not named for their language.
_STEMMERS = {"porter": "english", "dutch_porter": "dutch"}
_OWN = {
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
    "nepali": """
        म हामी तिमी तपाईं ऊ उनी उहाँ यो त्यो यी ती यस त्यस मेरो हाम्रो उसको आफ्नो को का की ले लाई
        मा बाट सँग देखि सम्म लागि र तर वा अनि कि पनि नै त भने भनेर छ छन् छु छैन हो होइन हुन् थियो थिए
        भयो भएको हुने हुन्छ गर्न गरेको के कुन जो जुन कुनै सबै अब यहाँ त्यहाँ
    """,
    "serbian": """
        ја ти он она оно ми ви они оне ме те се га је му им их мој твој свој наш ваш овај ова ово
        тај та то који која које шта што ко и а али или па да ако јер као ни не ли у на о од до из
        за са с по при према кроз без код сам си смо сте су био била било бити би ће није још већ
        ja ti on ona ono mi vi oni one me te se ga je mu im ih moj tvoj svoj naš vaš ovaj ova ovo
        taj ta to koji koja koje šta što ko i a ali ili pa da ako jer kao ni ne li u na o od do iz
        za sa s po pri prema kroz bez kod sam si smo ste su bio bila bilo biti bi će nije još već
    """,
    "tamil": """
        நான் நாம் நாங்கள் நீ நீங்கள் அவன் அவள் அவர் அவர்கள் அது இது அவை இவை அந்த இந்த எந்த ஒரு என்
        தன் அதன் இதன் மற்றும் அல்லது ஆனால் என்று என என்ற என்பது மேலும் போது போன்ற வரை முதல் மீது
        கொண்டு இருந்து உள்ள உள்ளது இருக்கும் இருந்தது இல்லை ஆகும் என்ன யார் இங்கு அங்கு
    """,
    "yiddish": """
        דער די דאָס דאס דעם אַ א אַן אן איך דו ער זי עס מיר איר זיי זיך מיך דיך אים אונדז מײַן דײַן
        זײַן זיין און אָדער אדער אָבער אבער אַז אז ווי וואָס וואס ווער אין אויף פֿון פון מיט צו פֿאַר
        פאר בײַ ביי נאָך נאך ניט נישט אויך בין ביסט איז זענען געווען האָט האט האָבן האבן וועט
    """,
}
LANGUAGES = sorted({*_ISO_CODES, *_STEMMERS, *_OWN})


def stop_words(language: str) -> list[str]:
    language = _STEMMERS.get(language, language)
    if language in _OWN:
        return _OWN[language].split()
    import stopwordsiso

    return list(stopwordsiso.stopwords(_ISO_CODES[language]))
