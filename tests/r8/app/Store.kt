package com.example.store

import android.app.Application
import kotlin.concurrent.thread
import org.patchd.Patchd

/** Prints its total at startup, and again for each line on standard input. */
class Store : Application() {
    override fun onCreate() {
        println(formatTotal())
        Patchd.confirm()
        thread { generateSequence(::readlnOrNull).forEach { println(formatTotal()) } }
    }

    private fun formatTotal() = "total=${Prices.getTotal(listOf(10, 20))} tax=${Tax.getRate()}"
}

object Prices {
    fun getTotal(prices: List<Int>) = prices.asSequence().map { it + 1 }.sum()
}
